import { setImmediate as nextTurn } from 'node:timers/promises'
import { ManualClock, MillraceError } from '@millrace/core'
import fc from 'fast-check'
import { codec, group, stream } from 'millrace'
import { expect, test } from 'vitest'
import { aroundCommits, describeOnLog, entriesOf, onKafka, World } from '../support/world.ts'
import { act, actOnTimer, Model } from './model.ts'
import { START } from './rig.ts'

const SEED = Number(process.env.MILLRACE_TEST_SEED ?? 4)
const RUNS = Number(process.env.MILLRACE_TEST_RUNS ?? (onKafka ? 1 : 4))

// The last two sort one way in UTF-16 and the other in UTF-8.
const key = fc.constantFrom('a', 'b', 'abc', 'a/b', '', 'x\uff5e', 'x\u{1f600}')
const int = (min, max) => fc.noBias(fc.integer({ min, max }))
const command = (op, fields = {}) => fc.record({ op: fc.constant(op), value: int(0, 999), ...fields })
const anyCommand = fc.oneof(
  command('set', { name: fc.constantFrom('soon', 'later'), delta: int(-20, 60), again: int(0, 2) }),
  command('set', { name: fc.constant('alarm'), delta: int(1, 60), again: int(0, 2) }),
  command('cancel', { name: fc.constantFrom('soon', 'later', 'alarm') }),
  command('put', { ttlMs: fc.constantFrom(0, 0, 5, 200) }),
  command('delete'),
  command('read'),
)
const step = fc.record({
  records: fc.array(fc.record({ key, lateBy: int(0, 50), command: anyCommand }), { maxLength: 30, size: 'max' }),
  trouble: fc.constantFrom('none', 'none', 'restart', 'lost store', 'aborted commit', 'doubtful commit'),
  waitMs: int(0, 50),
})
const steps = fc.array(step, { minLength: 8, maxLength: 12 })

function define(world, options) {
  const input = stream(world.name('in'), codec.json())
  const journal = stream(world.name('journal'), codec.json())
  const timers = { soon: { codec: codec.json(), clock: 'event' }, alarm: codec.json() }
  const noting = (name, run) => {
    const handle = (ctx, payload) => {
      ctx.emit(journal, ctx.key, [ctx.key, name, ctx.timestamp, payload.value, ctx.value() ?? null])
      run(ctx, payload)
    }
    if (!options.concurrency) return handle
    return async (ctx, payload) => {
      for (let turns = payload.value % 4; turns > 0; turns--) await nextTurn()
      handle(ctx, payload)
    }
  }
  const all = { table: codec.json(), outputs: [journal], timers: { ...timers, later: timers.soon }, ...options }
  const definition = group(world.name('g'), all)
    .on(input, noting('record', act))
    .onTimer('soon', noting('soon', actOnTimer))
    .onTimer('later', noting('later', actOnTimer))
    .onTimer('alarm', noting('alarm', actOnTimer))
  return { input, journal, definition }
}

async function expectAgreement(plan, options, partitions = 2) {
  const world = new World()
  const clock = new ManualClock(START)
  const { input, journal, definition } = define(world, options)
  const models = Array.from({ length: partitions }, () => new Model(clock, options))
  let fault: string | undefined
  const log = aroundCommits(async (commit) => {
    const now = fault
    fault = undefined
    if (now === undefined) return commit()
    if (now === 'doubtful commit') await commit()
    throw new MillraceError('COMMIT_INTERRUPTED', now)
  })
  const stores = {}
  const store = (real, path) => (stores[path] = real)
  const start = async () => {
    const app = world.interceptedApp({ log, store, clock, partitions, cacheBytes: partitions === 1 ? 200_000 : 2000 })
    const wired = { app, emitter: app.emitter(input), view: app.view(definition.table) }
    app.processor(definition)
    await app.start()
    return wired
  }

  let running = await start()
  let time = START
  for (const { records, trouble, waitMs } of plan) {
    if (trouble.endsWith('commit') && waitMs % 2 === 0) fault = trouble
    const sent = records.map(async ({ key, lateBy, command }) => {
      time += 3
      const timestamp = time - lateBy
      return { key, command, timestamp, ...(await running.emitter.emit(key, command, { timestamp })) }
    })
    for (const { partition, key, timestamp, command } of await Promise.all(sent)) {
      models[partition].record(key, timestamp, command)
    }
    await running.app.drain()

    const down = trouble === 'restart' || trouble === 'lost store'
    if (down) await running.app.stop()
    if (trouble === 'lost store') world.deleteStores()
    if (trouble.endsWith('commit') && waitMs % 2 === 1) fault = trouble
    clock.moveTo(clock.now() + waitMs)
    for (const model of models) model.clockMoved()
    if (down) running = await start()
    await running.app.drain()
    // A view knows nothing of expiry, so this shows the tombstones.
    expect(new Map(await entriesOf(running.view))).toEqual(new Map(models.flatMap((model) => model.table())))
  }
  const sizeOf = async (name) => {
    let size = 0
    for await (const page of stores[`groups/${definition.name}`].keyspace(name).scan()) size += page.length
    return size
  }
  // A timer that was moved, cancelled or fired leaves nothing in the index.
  for (const [partition, model] of models.entries()) {
    expect(await sizeOf(`due/state/timers/${partition}`)).toBe(model.timers.length + model.table().length)
  }
  await running.app.stop()

  const written = await world.read(journal.name)
  const inOrder = (runs) => (options.concurrency ? runs.toSorted(([a], [b]) => (a < b ? -1 : +(a > b))) : runs)
  for (const [partition, model] of models.entries()) {
    const runs = written.filter((record) => record.partition === partition).map(({ value }) => JSON.parse(value))
    expect(inOrder(runs)).toEqual(inOrder(model.journal))
  }
  return written.filter(({ value }) => !value.includes('record')).length
}

describeOnLog('timers and expiry agree with a naive model', () => {
  test.each([
    ['a wall-clock time to live', { ttlMs: 40, ttlClock: 'wall' }],
    ['an event-time time to live', { ttlMs: 40, ttlClock: 'event' }],
    ['overlapping handlers', { ttlMs: 40, ttlClock: 'event', concurrency: 8 }],
  ])('through late records, restarts, lost stores and failed commits, with %s', async (title, options) => {
    let fired = 0
    const agrees = fc.asyncProperty(steps, async (plan) => {
      fired += await expectAgreement(plan, options)
    })
    await fc.assert(agrees, { seed: SEED + title.length, numRuns: RUNS, endOnFailure: true })
    expect(fired).toBeGreaterThan(5 * RUNS)
  })

  // This is about the store, and the model's searches would hold up Kafka's heartbeats.
  test.skipIf(onKafka)('with several times as many timers as a task holds in memory', async () => {
    const manyKeys = fc.tuple(key, int(0, 1500)).map((parts) => parts.join(''))
    const set = (name, max) => command('set', { name: fc.constant(name), delta: int(1, max), again: int(0, 1) })
    const commands = fc.oneof(set('soon', 60_000), set('alarm', 3000), set('alarm', 9000), anyCommand)
    const records = fc.sample(fc.record({ key: manyKeys, lateBy: int(0, 50), command: commands }), {
      seed: SEED,
      numRuns: 10_000,
    })
    const plan = [
      { records: records.slice(0, 7000), trouble: 'none', waitMs: 1000 },
      { records: records.slice(7000, 8000), trouble: 'lost store', waitMs: 500 },
      { records: records.slice(8000, 9000), trouble: 'aborted commit', waitMs: 501 },
      { records: records.slice(9000), trouble: 'restart', waitMs: 500 },
      { records: [{ ...records[0], lateBy: -200_000 }], trouble: 'none', waitMs: 20_000 },
    ]
    expect(await expectAgreement(plan, { ttlMs: 700, ttlClock: 'wall' }, 1)).toBeGreaterThan(8000)
  })
})
