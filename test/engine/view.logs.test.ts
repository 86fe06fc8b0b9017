import { deferred } from '@millrace/core'
import { codec, table } from 'millrace'
import { expect, onTestFinished, test, vi } from 'vitest'
import { until } from '../support/until.ts'
import { beforeFetches, describeOnLog, entriesOf, intercept, onKafka, World } from '../support/world.ts'
import { ones } from './counter.ts'

async function viewed(world, definition, app = world.app()) {
  const [emitter, view] = [app.emitter(definition), app.view(definition)]
  await app.start()
  const fill = async (pairs) => {
    await Promise.all(pairs.map(([key, value]) => emitter.emit(key, value)))
    await app.drain()
  }
  return { app, emitter, view, fill }
}

describeOnLog('a view', () => {
  test('gets, and tells absent from falsy', async () => {
    const world = new World()
    const { view, emitter, fill } = await viewed(world, table(world.name('t'), codec.string))
    await fill([
      ['empty', ''],
      ['', 'no name'],
      ['__proto__', 'plain'],
      ['gone', 'soon'],
      ['nul\0', 'x'],
    ])
    await emitter.delete('gone')
    await fill([])
    const keys = ['empty', '', '__proto__', 'gone', 'nul\0', 'nul']
    expect(await Promise.all(keys.map((key) => view.get(key)))).toEqual([
      '',
      'no name',
      'plain',
      undefined,
      'x',
      undefined,
    ])
    expect(await Promise.all(keys.map((key) => view.has(key)))).toEqual([true, true, true, false, true, false])
    await expect(view.get(7)).rejects.toMatchObject({ code: 'ENCODE_FAILED' })
  })

  test('iterates ranges in key order across partitions', async () => {
    const world = new World()
    const { view, fill } = await viewed(world, table(world.name('t'), codec.json(), { partitions: 4 }))
    const keys = ['', 'a', 'ab', 'abc', 'a\uffff', 'a😀', 'b', 'c']
    await fill(keys.toReversed().map((key) => [key, 0]))
    const keysIn = async (options) => (await entriesOf(view, options)).map(([key]) => key)
    expect(await keysIn()).toEqual(keys)
    expect(await keysIn({ from: 'ab', to: 'b' })).toEqual(['ab', 'abc', 'a\uffff', 'a😀'])
    expect(await keysIn({ prefix: 'a' })).toEqual(keys.slice(1, 6))
    expect(await keysIn({ prefix: 'a', from: 'abc', limit: 2 })).toEqual(['abc', 'a\uffff'])
    expect(await keysIn({ prefix: 'b', from: 'a' })).toEqual(['b'])
    expect(await keysIn({ limit: 0 })).toEqual([])
    await expect(keysIn({ start: 'a' })).rejects.toThrow('there is no option "start"')
  })

  test('orders whole-number keys by value', async () => {
    const world = new World()
    const { view, fill } = await viewed(world, table(world.name('t'), codec.json(), { key: codec.int64 }))
    await fill([10n, -(2n ** 63n), 9n, -1n, 2n ** 63n - 1n].map((key) => [key, 0]))
    expect((await entriesOf(view, { to: 11n })).map(([key]) => key)).toEqual([-(2n ** 63n), -1n, 9n, 10n])
  })

  test('tells subscribers of each change, and outlives one that throws', async () => {
    const world = new World()
    const { view, emitter, fill } = await viewed(world, table(world.name('t'), codec.json(), { partitions: 1 }))
    const changes = []
    view.subscribe(() => Promise.reject(new Error('rejected')))
    view.subscribe(() => JSON.parse('{'))
    const unsubscribe = view.subscribe(({ key, value, offset }) => changes.push([key, value, offset]))
    await emitter.emit('k', 1)
    await emitter.delete('k')
    await fill([])
    unsubscribe()
    await fill([['k', 2]])
    expect(changes).toEqual([
      ['k', 1, 0],
      ['k', undefined, 1],
    ])
    expect(await view.get('k')).toBe(2)
    expect(world.logged(/listener failed: rejected/)).toBe(true)
  })

  test('says "not ready", never "absent", while it restores, and reports its progress', async () => {
    const world = new World()
    const definition = table(world.name('t'), codec.json())
    const first = await viewed(world, definition)
    await first.fill(ones(10_000))
    await first.app.stop()
    await expect(first.view.get('key-1')).rejects.toMatchObject({ code: 'INVALID_STATE' })
    world.deleteStores()

    const [halfway, gate] = [deferred(), deferred()]
    const app = world.interceptedApp({ log: beforeFetches(({ partition }) => partition === 1 && gate.promise) })
    const view = app.view(definition)
    const events = []
    app.on('restore', (event) => events.push(event))
    view.subscribe(() => halfway.resolve())
    await expect(view.get('key-1')).rejects.toMatchObject({ code: 'NOT_READY' })
    const started = app.start()
    await halfway.promise
    expect(view.ready).toBe(false)
    for (const read of [view.get('key-1'), view.has('key-1'), entriesOf(view)]) {
      await expect(read).rejects.toMatchObject({ code: 'NOT_READY' })
    }
    gate.resolve()
    await started
    expect(await entriesOf(view)).toHaveLength(10_000)
    expect(events[0]).toMatchObject({ table: definition.name, done: 0, total: 10_000, finished: false })
    expect(events.at(-1)).toMatchObject({ done: 10_000, total: 10_000, finished: true })
    expect(events.at(-1).rate).toBeGreaterThan(0)
    expect(world.logged(/Restored .*: 10000 of 10000 offsets/)).toBe(true)
  })
})

// The clock is moved, which a broker's sessions and tokens would not follow.
test.skipIf(onKafka)('a restore that outlasts the tombstones is begun again once, and then refused', async () => {
  const world = new World()
  const definition = table(world.name('t'), codec.json())
  const first = await viewed(world, definition)
  await first.fill(ones(10))
  await first.app.stop()
  world.deleteStores()
  onTestFinished(() => vi.useRealTimers())
  const twoDaysPass = () => void vi.setSystemTime(Date.now() + 2 * 86_400_000)
  const app = world.interceptedApp({ log: beforeFetches(twoDaysPass) })
  app.view(definition)
  const rebuilds = []
  app.on('rebuild', ({ reason }) => rebuilds.push(reason))
  await expect(app.start()).rejects.toMatchObject({ code: 'RESTORE_TOO_SLOW' })
  expect(rebuilds).toEqual([expect.stringContaining('delete.retention.ms')])
})

describeOnLog('an emitter', () => {
  test('keeps 5,000 concurrent records in order per key, and gives their positions', async () => {
    const world = new World()
    const definition = table(world.name('t'), codec.string, { settings: { 'max.message.bytes': 20_000 } })
    const app = world.app()
    const emitter = app.emitter(definition)
    const started = app.start()
    const values = Array.from({ length: 5000 }, (_, index) => String(index).padEnd(50))
    const positions = await Promise.all(values.map((value, index) => emitter.emit(`k${index % 7}`, value)))
    await started
    await app.stop()

    const records = await world.read(definition.name)
    const byPosition = new Map(records.map(({ partition, offset, value }) => [`${partition}@${offset}`, value]))
    expect(positions.map(({ partition, offset }) => byPosition.get(`${partition}@${offset}`))).toEqual(values)
    expect(records).toHaveLength(5000)
    const ofOneKey = records.filter(({ key }) => key === 'k3').map(({ value }) => value)
    expect(ofOneKey).toEqual(values.filter((_, index) => index % 7 === 3))
  })

  test('holds back a caller that awaits ready() while the log is slow; flush and stop wait for the log', async () => {
    const world = new World()
    const gate = deferred()
    const slow = (producer) => intercept(producer, { send: (batch) => gate.promise.then(() => producer.send(batch)) })
    const app = world.interceptedApp({
      pendingBytes: 10_000,
      log: (real) => intercept(real, { producer: (options) => slow(real.producer(options)) }),
    })
    const definition = table(world.name('t'), codec.string)
    const emitter = app.emitter(definition)
    await app.start()
    let sent = 0
    let flushed = false
    const pumping = (async () => {
      for (; sent < 100; sent++) {
        await emitter.ready()
        emitter.emit(`k${sent}`, 'x'.repeat(1000))
      }
    })()
    await until('the buffer to fill', () => sent >= 9)
    const flushing = emitter.flush().then(() => (flushed = true))
    await new Promise(setImmediate)
    expect([sent, flushed]).toEqual([9, false])
    gate.resolve()
    await Promise.all([pumping, flushing])
    await app.stop()
    expect(await world.read(definition.name)).toHaveLength(100)
  })

  test('writes a value as it was at the call, also while the app starts', async () => {
    const world = new World()
    const definition = table(world.name('t'), codec.json())
    const app = world.app()
    const emitter = app.emitter(definition)
    const started = app.start()
    const reused = { n: 0 }
    const emits = [1, 2].map((n) => emitter.emit('k', Object.assign(reused, { n })))
    await Promise.all([started, ...emits])
    await app.stop()
    expect((await world.read(definition.name)).map(({ value }) => value)).toEqual(['{"n":1}', '{"n":2}'])
  })

  test('refuses a bad record by itself, and goes on', async () => {
    const world = new World()
    const app = world.app()
    const emitter = app.emitter(table(world.name('t'), codec.json()))
    const refusal = (promise) =>
      promise.then(
        () => 'accepted',
        ({ code, message }) => `${code} ${message}`,
      )
    expect(await refusal(emitter.emit('k', 1))).toMatch(/^INVALID_STATE .*Call app.start\(\) first/)
    await app.start()
    const outcomes = await Promise.all(
      [
        ['k', 'x'.repeat(2 << 20)],
        ['k', { balance: Number.NaN }],
        ['k', undefined],
        [undefined, 1],
        ['k', 1, { timestamp: 1.5 }],
        ['k', 1, { headers: { count: 3 } }],
        ['k', 1, { partition: 0 }],
        ['k', 1],
      ].map((record) => refusal(emitter.emit(...record))),
    )
    expect(outcomes).toEqual([
      expect.stringMatching(/^RECORD_TOO_LARGE/),
      expect.stringMatching(/^ENCODE_FAILED .*NaN at value.balance/),
      expect.stringMatching(/^ENCODE_FAILED .*cannot hold undefined/),
      expect.stringMatching(/^ENCODE_FAILED Cannot encode a key/),
      expect.stringMatching(/^INVALID_ARGUMENT .*not 1.5/),
      expect.stringMatching(/^INVALID_ARGUMENT Header "count"/),
      expect.stringMatching(/^INVALID_ARGUMENT .*no option "partition"/),
      'accepted',
    ])
    await app.stop()
    expect(await refusal(emitter.emit('k', 1))).toMatch(/^INVALID_STATE .*has stopped/)
  })
})
