import { codec, group, stream } from 'millrace'
import { describe, expect, test } from 'vitest'
import { until } from '../support/until.ts'
import { aroundCommits, intercept, World } from '../support/world.ts'
import { rig, START } from './rig.ts'

const timers = { review: codec.string }
const remind =
  (at, payload = 'hello') =>
  (ctx) =>
    ctx.setTimer('review', START + at, payload)
const refusal = (call) => (ctx) => {
  try {
    call(ctx)
  } catch ({ code, message }) {
    return { code, message }
  }
}

describe('a timer', () => {
  test('fires at its time and not before, once, with the payload that was set last', async () => {
    const { run, moveTo, end, counts } = await rig().start({ timers })
    await run('a', remind(50, 'first'))
    await run('a', (ctx) => ctx.setTimer('review', new Date(START + 100), 'zweite, ü'))
    await run('b', remind(70))
    await run('b', (ctx) => ctx.cancelTimer('review'))
    await moveTo(99)
    expect(counts().processed).toBe(4)
    await moveTo(100)
    await moveTo(1000)
    expect(await end()).toEqual([['a', 'review', 100, 'zweite, ü']])
  })

  test('that is long overdue gives its outputs the present time, which retention keeps', async () => {
    const { start, world, output } = rig()
    const { run, end } = await start({ timers })
    await run('a', (ctx) => ctx.setTimer('review', 0, 'now'))
    await end()
    expect(await world.read(output.name)).toMatchObject([{ timestamp: START, value: `["review",${-START},"now"]` }])
  })

  test('in event time ignores the wall clock, and fires before the record that passes it', async () => {
    const { start, output } = rig()
    const { run, moveTo, end } = await start({ timers: { quiet: { clock: 'event' } } })
    await run('a', (ctx) => ctx.setTimer('quiet', ctx.timestamp + 10), 0)
    await moveTo(5000)
    await run('b', (ctx) => ctx.emit(output, 'b', ['record']), 9)
    await run('a', (ctx) => ctx.cancelTimer('quiet'), 10)
    expect(await end()).toEqual([
      ['b', 'record'],
      ['a', 'quiet', 10, null],
    ])
  })

  test('carries empty, null and binary payloads, and keys that are no strings', async () => {
    const world = new World()
    const input = stream('in', codec.string, { key: codec.long })
    const payloads = { text: '', nothing: null, bytes: Buffer.from([0, 44, 255, 10]) }
    const options = { timers: { text: codec.string, nothing: codec.nullable(codec.string), bytes: codec.bytes } }
    const fired = {}
    let definition = group('g', options).on(input, (ctx) => {
      for (const [name, payload] of Object.entries(payloads)) ctx.setTimer(name, 0, payload)
    })
    for (const name of Object.keys(payloads)) {
      definition = definition.onTimer(name, (ctx, payload) => Object.assign(fired, { [name]: payload, key: ctx.key }))
    }
    const app = world.app()
    const emitter = app.emitter(input)
    app.processor(definition)
    await app.start()
    await emitter.emit(-7n, '')
    await app.drain()
    expect(fired).toEqual({ ...payloads, key: -7n })
  })

  test('has the same id for every run, and another when it is set again for the same time', async () => {
    const ids = []
    const review = (ctx) => {
      if (ids.push(ctx.id) === 1) throw new Error('not yet')
    }
    const { run } = await rig().start({ timers, retry: { attempts: 1 } }, { review })
    await run('a', remind(0))
    await run('a', remind(0))
    expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 2])
  })

  test('that a failed run set or cancelled is as it was', async () => {
    const { run, moveTo, end } = await rig().start({ timers, onError: 'skip' })
    const failing = (action) => (ctx) => {
      action(ctx)
      throw new Error('no')
    }
    await run('kept', remind(10))
    await run(
      'kept',
      failing((ctx) => ctx.cancelTimer('review')),
    )
    await run('never', failing(remind(10)))
    await moveTo(10)
    expect(await end()).toEqual([['kept', 'review', 10, 'hello']])
  })

  test('on the real clock fires unprompted, while one in the far future neither fires nor causes work', async () => {
    const { world, input, name } = rig()
    const fired = []
    const work = { scans: 0, commits: 0 }
    const countScans = (keyspace) => Object.assign(keyspace, { scan: counted(keyspace.scan.bind(keyspace)) })
    const counted = (scan) => (range) => ++work.scans && scan(range)
    const app = world.interceptedApp({
      housekeepingIntervalMs: 10,
      store: (real) => intercept(real, { keyspace: (keyspace) => countScans(real.keyspace(keyspace)) }),
      log: aroundCommits((commit) => ++work.commits && commit()),
    })
    const emitter = app.emitter(input)
    const definition = group(name, { timers: { ring: {} } })
      .on(input, (ctx, at) => ctx.setTimer('ring', at))
      .onTimer('ring', (ctx) => fired.push([ctx.key, Date.now() >= ctx.timestamp]))
    app.processor(definition)
    await app.start()
    await Promise.all([emitter.emit('month', Date.now() + 2 ** 31 + 60_000), emitter.emit('end', 8.64e15)])
    await app.drain()
    const before = { ...work }
    await emitter.emit('near', Date.now() + 400)
    await until('the timer', () => fired.length > 0)
    await app.drain()
    expect(fired).toEqual([['near', true]])
    expect(work.scans).toBe(before.scans)
    expect(work.commits - before.commits).toBeLessThanOrEqual(2)
  })
})

describe('a timer whose handler fails', () => {
  const review = () => {
    throw new Error('no good')
  }

  test('stops the app, and fires after the next start', async () => {
    const { start } = rig()
    const { run, moveTo, app } = await start({ timers }, { review })
    await run('a', remind(10))
    await moveTo(10).catch(() => {})
    await expect(app.done).rejects.toMatchObject({
      code: 'HANDLER_FAILED',
      message: expect.stringMatching(/timer review.*no good/),
      place: { key: 'a' },
    })
    const next = await start({ timers })
    await next.app.drain()
    expect(await next.end()).toEqual([['a', 'review', 10, 'hello']])
  })

  test.each(['skip', 'dead-letter'])('is retried, and then used up by %s', async (onError) => {
    const { start, world } = rig()
    const { run, moveTo, counts, end, definition } = await start(
      { timers, onError, retry: { attempts: 2 } },
      { review },
    )
    await run('a', remind(10))
    await moveTo(10)
    expect(counts()).toMatchObject({ retried: 2, [onError === 'skip' ? 'skipped' : 'deadLetters']: 1 })
    await end()
    if (definition.deadLetters) {
      expect(await world.read(definition.deadLetters.name)).toMatchObject([{ key: 'a', value: 'hello' }])
    }
    const next = await start({ timers })
    await next.app.drain()
    expect(await next.end()).toEqual([])
  })
})

describe('a pending timer', () => {
  async function pending() {
    const made = rig()
    const first = await made.start({ timers })
    await first.run('a', remind(10))
    await first.end()
    const stopsWith = async (options, error) => {
      const { app, moveTo } = await made.start(options)
      await moveTo(10).catch(() => {})
      await expect(app.done).rejects.toMatchObject(error)
    }
    const expectKept = async () => {
      const { moveTo, end } = await made.start({ timers })
      await moveTo(20)
      expect(await end()).toEqual([['a', 'review', 10, 'hello']])
    }
    return { ...made, stopsWith, expectKept }
  }

  test('whose name is no longer declared stops the app when it is due, and is kept', async () => {
    const { stopsWith, expectKept } = await pending()
    const message = expect.stringContaining('no longer declares what set the timer "review"')
    await stopsWith({ timers: { other: {} } }, { code: 'UNDECLARED_EDGE', message })
    await expectKept()
  })

  test('of a group that declares no timers any more is warned of at every start, and is kept', async () => {
    const { start, world, name, expectKept } = await pending()
    for (const _ of [1, 2]) {
      world.logLines.length = 0
      const { run, end } = await start({})
      await run('b', () => {})
      await end()
      expect(world.logged(new RegExp(`state in ${name}-timers that it no longer declares`))).toBe(true)
    }
    await expectKept()
  })

  test('whose payload cannot be decoded stops the app whatever the policy', async () => {
    const { stopsWith, expectKept } = await pending()
    await stopsWith({ timers: { review: codec.json() }, onError: 'skip' }, { code: 'DECODE_FAILED' })
    await expectKept()
  })

  test('keeps the clock that it was set by', async () => {
    const { moveTo, end } = await (await pending()).start({
      timers: { review: { codec: codec.string, clock: 'event' } },
    })
    await moveTo(10)
    expect(await end()).toEqual([['a', 'review', 10, 'hello']])
  })

  test('is stored as documented, and one of a later format is refused', async () => {
    const { world, name, start } = await pending()
    const value = expect.stringMatching(new RegExp(`^1,wall,${START + 10},review,[0-9a-z]+,hello$`))
    expect(await world.read(`${name}-timers`)).toMatchObject([{ key: 'review//a', value }])
    await world.write(`${name}-timers`, 0, [['review//b', '2,something new']])
    await expect(start({ timers })).rejects.toMatchObject({ code: 'UNSUPPORTED_FORMAT' })
  })

  test.each(['kept', 'lost'])('has its codec prepared after a restart with the store %s', async (store) => {
    const subjects = new Set()
    const withSchema = (loaded = new Set()) => ({
      encode: (text) => Buffer.from(`7${text}`),
      decode: (bytes) => (loaded.has('7') ? bytes.toString('utf8', 1) : 'not prepared'),
      needs: (bytes) => bytes.toString('utf8', 0, 1),
      async prepare({ topic, needs }) {
        subjects.add(topic)
        for (const need of needs) loaded.add(need)
      },
    })
    const { start, world, name } = rig()
    const first = await start({ timers: { review: withSchema() } })
    await first.run('a', remind(10))
    await first.end()
    if (store === 'lost') world.deleteStores()
    const { moveTo, end } = await start({ timers: { review: withSchema() } })
    await moveTo(10)
    expect(await end()).toEqual([['a', 'review', 10, 'hello']])
    expect([...subjects]).toEqual([`${name}-timers-review`])
  })
})

describe('mistakes', () => {
  test('in a handler are refused with advice', async () => {
    const { run } = await rig().start({ table: codec.json(), timers: { ...timers, bare: {} } })
    const calls = [
      [(ctx) => ctx.setTimer('reveiw', START, ''), 'UNDECLARED_EDGE', '"reveiw", which is not declared'],
      [(ctx) => ctx.cancelTimer(':ttl'), 'UNDECLARED_EDGE', 'Add it to "timers"'],
      [(ctx) => ctx.setTimer('review', START, 5), 'ENCODE_FAILED', 'timer review'],
      [(ctx) => ctx.setTimer('bare', START, 5), 'ENCODE_FAILED', 'has no codec'],
      [(ctx) => ctx.setTimer('review', START, 'x'.repeat(2 ** 21)), 'RECORD_TOO_LARGE', 'max.message.bytes'],
      [(ctx) => ctx.setValue(1, { ttlMs: 5 }), 'UNDECLARED_EDGE', 'ttlMs: Infinity'],
      [(ctx) => ctx.setValue(1, { ttlMs: 0 }), 'INVALID_ARGUMENT', 'at least 1'],
      [(ctx) => ctx.setValue(1, { ttl: 5 }), 'INVALID_ARGUMENT', 'no option "ttl"'],
      ...[Number.NaN, -1, Number.POSITIVE_INFINITY, '2030-01-01', new Date('no'), undefined].map((at) => [
        (ctx) => ctx.setTimer('review', at, ''),
        'INVALID_ARGUMENT',
        'a Date or milliseconds',
      ]),
    ]
    expect(await run('a', (ctx) => calls.map(([call]) => refusal(call)(ctx)))).toEqual(
      calls.map(([, code, part]) => ({ code, message: expect.stringContaining(part) })),
    )
    expect(refusal(remind(5))(await run('a', (ctx) => ctx))).toMatchObject({ code: 'CONTEXT_EXPIRED' })
  })

  test.each([
    [{ timers: codec.string }, 'an object of names and codecs'],
    [{ timers: { 'a/b': {} } }, 'cannot name a timer'],
    [{ timers: { review: 'wall' } }, 'must be a codec or { codec, clock }'],
    [{ timers: { review: { clock: 'stream' } } }, 'clock must be one of'],
    [{ ttlMs: 5 }, 'Add "table: codec"'],
    [{ table: codec.string, ttlClock: 'event' }, 'Set both or neither'],
    [{ timers }, "Add .onTimer('review', ...)"],
  ])('in a definition are refused: %#', (options, advice) => {
    const declare = () => new World().app().processor(group('g', options).on(stream('in', codec.string), () => {}))
    expect(declare).toThrow(advice)
  })
})
