import { codec, group, MillraceError, stream, table } from 'millrace'
import { expect, test } from 'vitest'
import { until } from '../support/until.ts'
import { describeOnLog, World } from '../support/world.ts'
import { counter, ones } from './counter.ts'

/** A one-partition counter whose input already holds these raw records. */
async function counterOver(pairs, options = {}) {
  const world = new World()
  const made = counter(world, options)
  await world.createTopic(made.input.name, 1)
  await world.write(made.input.name, 0, pairs)
  return { world, ...made }
}

/** Runs an app that must stop, and gives its error. */
async function fatalError(app) {
  const error = await app
    .start()
    .then(() => app.drain())
    .then(
      () => undefined,
      (reason) => reason,
    )
  expect(error).toBeInstanceOf(MillraceError)
  await expect(app.done).rejects.toBe(error)
  return error
}

const GOOD_BAD_GOOD = [
  ['k', '1'],
  ['bad', '{"'],
  ['k', '2'],
]

describeOnLog('a record that fails', () => {
  test('stops the app by default, by name, after committing what came before it', async () => {
    const { world, wire, input, sums, history } = await counterOver(GOOD_BAD_GOOD)
    for (const _ of ['first run', 'second run']) {
      const error = await fatalError(wire(world.app()).app)
      expect(error.code).toBe('DECODE_FAILED')
      expect(error.place).toEqual({ group: sums.name, topic: input.name, partition: 0, offset: 1, key: 'bad' })
      expect(error.message).toContain(`Processor ${sums.name} at ${input.name} partition 0 offset 1 (key "bad")`)
      expect(await history()).toEqual({ k: [1] })
    }
  })

  test('is skipped and counted on request', async () => {
    const { world, wire } = await counterOver(GOOD_BAD_GOOD, { onError: 'skip' })
    const { app, drained, counts } = wire(world.app())
    const events = []
    app.on('recordError', ({ error, action }) => events.push([action, error.place.offset]))
    await app.start()
    expect(await drained()).toEqual({ k: 3 })
    expect(counts()).toMatchObject({ processed: 2, skipped: 1 })
    expect(events).toEqual([['skip', 1]])
  })

  test('goes to the dead-letter topic once, with its bytes, its headers and the cause', async () => {
    const world = new World()
    const { wire, input, sums } = counter(world, { onError: 'dead-letter' })
    const timestamp = Date.now() - 1000
    for (const first of [true, false]) {
      const { app, drained } = wire(world.app({ partitions: 1 }))
      const raw = app.emitter(stream(input.name, codec.string))
      await app.start()
      if (first)
        for (const [key, value] of GOOD_BAD_GOOD) await raw.emit(key, value, { headers: { id: ['x', 'y'] }, timestamp })
      expect(await drained()).toEqual({ k: 3 })
      await app.stop()
    }
    const [letter, ...more] = await world.read(sums.deadLetters.name)
    expect(more).toEqual([])
    expect(letter).toMatchObject({ key: 'bad', value: '{"' })
    expect(letter.timestamp).toBeGreaterThan(timestamp)
    expect(Object.fromEntries(Object.entries(letter.headers).map(([name, value]) => [name, String(value)]))).toEqual({
      id: 'x,y',
      'millrace.error.code': 'DECODE_FAILED',
      'millrace.error.message': expect.stringContaining('the value cannot be decoded'),
      'millrace.error.group': sums.name,
      'millrace.error.topic': input.name,
      'millrace.error.partition': '0',
      'millrace.error.offset': '1',
      'millrace.error.timestamp': String(timestamp),
    })
  })

  test.each([
    ['throws', (fail) => fail()],
    ['rejects', (fail) => Promise.resolve().then(fail)],
  ])('leaves no trace when its handler %s', async (_, run) => {
    const before = (ctx, number) => {
      if (number !== 13) return
      ctx.setValue(1000)
      ctx.emit(made.totals, ctx.key, 1000)
      return run(() => {
        throw null
      })
    }
    const made = await counterOver(
      [
        ['k', '1'],
        ['k', '13'],
        ['k', '2'],
      ],
      { before, onError: 'skip' },
    )
    const { app, drained } = await made.start()
    expect(await drained()).toEqual({ k: 3 })
    await app.stop()
    expect(await made.history()).toEqual({ k: [1, 3] })
  })

  test('is retried in its place, and then meets the policy', async () => {
    const tries = []
    const before = (ctx, number) => {
      tries.push(number)
      if (number === 13 || (number === 7 && tries.length < 3)) throw new Error(`no ${ctx.key}`)
    }
    const records = [
      ['k', '7'],
      ['k', '1'],
      ['k', '13'],
    ]
    const { world, wire, history } = await counterOver(records, { before, retry: { attempts: 2, delayMs: 1 } })
    const error = await fatalError(wire(world.app()).app)
    expect(error).toMatchObject({ code: 'HANDLER_FAILED', cause: { message: 'no k' }, place: { offset: 2 } })
    expect(tries).toEqual([7, 7, 7, 1, 13, 13, 13])
    expect(await history()).toEqual({ k: [7, 8] })
  })

  test('does not hold up a stop while it waits for a retry', async () => {
    const before = () => Promise.reject(new Error('down'))
    const retry = { attempts: Number.POSITIVE_INFINITY, delayMs: 600_000, maxDelayMs: 600_000 }
    const { start, history } = await counterOver([['k', '1']], { before, retry })
    const { app, counts } = await start()
    await until('the first failure', () => counts().retried === 1)
    await app.stop({ timeout: 600_000 })
    expect(await history()).toEqual({})
  })

  test('a null key is an error unless skipped, and is not the empty key', async () => {
    const records = [
      ['', '1'],
      [null, '2'],
      ['', '4'],
    ]
    const strict = await counterOver(records)
    const error = await fatalError(strict.wire(strict.world.app()).app)
    expect(error).toMatchObject({ code: 'NULL_KEY', message: expect.stringContaining('offset 1 (no key)') })

    const { drained, counts } = await (await counterOver(records, { nullKeys: 'skip' })).start()
    expect(await drained()).toEqual({ '': 5 })
    expect(counts().nullKeys).toBe(1)
  })

  test('a tombstone is skipped and counted, unless it is made an error', async () => {
    const records = [
      ['k', '1'],
      ['k', null],
    ]
    const { drained, counts } = await (await counterOver(records)).start()
    expect(await drained()).toEqual({ k: 1 })
    expect(counts().nullValues).toBe(1)

    const strict = await counterOver(records, { nullValues: 'error' })
    expect((await fatalError(strict.wire(strict.world.app()).app)).code).toBe('NULL_VALUE')
  })

  test('nullable codecs hand over null keys and tombstones', async () => {
    const world = new World()
    const maybe = codec.nullable(codec.string)
    const input = stream(world.name('in'), maybe, { key: maybe, partitions: 1 })
    const seen = []
    const app = world.app()
    const emitter = app.emitter(input)
    app.processor(group(world.name('g')).on(input, (ctx, value) => seen.push([ctx.key, value])))
    await app.start()
    await Promise.all([emitter.emit(null, ''), emitter.emit('', null), emitter.delete('k')])
    await app.drain()
    expect(seen).toEqual([
      [null, ''],
      ['', null],
      ['k', null],
    ])
  })

  test('a key that is not UTF-8 is refused, not merged with its neighbours', async () => {
    const { world, wire } = await counterOver([[Buffer.of(0xff), '1']])
    const error = await fatalError(wire(world.app()).app)
    expect(error).toMatchObject({ code: 'DECODE_FAILED', place: { key: '0xff' } })
  })

  test.each(['setValue', 'emit'])('%s refuses a record past the size limit, by name', async (method) => {
    const huge = 'é'.repeat(600_000)
    const before = (ctx) => (method === 'emit' ? ctx.emit(made.totals, 'big', huge) : ctx.setValue(huge))
    const made = await counterOver([['big', '1']], { before })
    const error = await fatalError(made.wire(made.world.app()).app)
    const topic = method === 'emit' ? made.totals.name : made.sums.table.name
    expect(error.code).toBe('RECORD_TOO_LARGE')
    expect(error.message).toMatch(new RegExp(`key "big" takes 12\\d{5} bytes, but ${topic} accepts 1048588`))
  })

  test('state that cannot be decoded stops the group, whatever the policy and the handler do', async () => {
    const world = new World()
    const input = stream(world.name('in'), codec.string)
    const state = table(world.name('state'), codec.json())
    await world.createTopic(state.name, 1)
    await world.write(state.name, 0, [['k', 'not json']])
    const app = world.app()
    const emitter = app.emitter(input)
    const swallow = (ctx) => {
      try {
        ctx.join(state)
      } catch {}
    }
    app.processor(group(world.name('g'), { joins: [state], onError: 'skip' }).on(input, swallow))
    await app.start()
    await emitter.emit('k', '')
    await expect(app.done).rejects.toMatchObject({
      code: 'DECODE_FAILED',
      message: expect.stringContaining(`key "k" in table ${state.name}`),
    })
  })

  test.each(['input', 'join'])(
    'an %s written with another partitioner is reported with the one that fits',
    async (edge) => {
      const world = new World()
      const input = stream(world.name('in'), codec.json(), { partitions: 3 })
      const joined = table(world.name('joined'), codec.json(), { partitions: 3 })
      const writer = world.app()
      writer.emitter(edge === 'input' ? joined : input)
      const [define, { name }] = edge === 'input' ? [stream, input] : [table, joined]
      const emitter = writer.emitter(define(name, codec.json(), { partitions: 3, partitioner: 'fnv1a' }))
      await writer.start()
      await Promise.all(ones(200).map((pair) => emitter.emit(...pair)))
      await writer.stop()

      const app = world.app()
      app.processor(group(world.name('g'), { joins: [joined], onError: 'skip' }).on(input, () => {}))
      const error = await fatalError(app)
      expect(error).toMatchObject({ code: 'WRONG_PARTITIONER', place: { topic: name } })
      expect(error.message).toContain("The records there fit 'fnv1a': set that")
    },
  )
})
