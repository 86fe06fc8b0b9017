import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises'
import { codec, group, MillraceError, stream, table } from 'millrace'
import { expect, test } from 'vitest'
import { until } from '../support/until.ts'
import { aroundCommits, beforeFetches, describeOnLog, onKafka, World } from '../support/world.ts'
import { historyOf, naiveResults, step, timerStep } from './model.ts'
import { committedOffsets, fill, seeded, smallFetches, timedStream, valuesOf } from './support.ts'

const RECORDS = 200
const RESTARTS = 2
const seeds = Number(process.env.MILLRACE_TEST_SEEDS ?? (onKafka ? 1 : 3))
const cases = Array.from({ length: seeds }, (_, round) =>
  [undefined, 3, 64].map((concurrency, index) => ({ seed: 1 + 3 * round + index, concurrency })),
).flat()

describeOnLog('late and shuffled records, timers and an ordered join, through restarts', () => {
  test.each(cases)('match a naive model: seed $seed, concurrency $concurrency', async ({ seed, concurrency }) => {
    const world = new World()
    const chance = seeded(seed + 1000)
    const history = historyOf(seed, RECORDS)
    const expected = naiveResults(history)
    const [left, right] = ['left', 'right'].map((name) => timedStream(world, name))
    const rates = table(world.name('rates'), codec.json(), { partitions: 1 })
    const results = stream(world.name('results'), codec.json(), { partitions: 1, settings: { 'retention.ms': -1 } })
    const rows = (records) => records.map(({ key, value, at }) => [key, value, at])
    await fill(world, left, rows(history.left), () => 1 + chance(20))
    await fill(world, right, rows(history.right), () => 1 + chance(20))
    await fill(world, rates, rows(history.table), () => 1 + chance(20))

    const running = new Set()
    const seen = { runs: 0, widest: 0, clashes: 0, failedOnce: new Set() }
    const erratic = (ctx, work) => {
      const act = () => {
        const model = {
          ...{ key: ctx.key, timestamp: ctx.timestamp, streamTime: ctx.streamTime },
          ...Object.fromEntries(['value', 'setValue', 'setTimer', 'cancelTimer'].map((m) => [m, ctx[m].bind(ctx)])),
          joined: () => ctx.join(rates),
          report: (result) => ctx.emit(results, ctx.key, result),
        }
        work(model)
        if (chance(30) > 0 || seen.failedOnce.has(ctx.id)) return
        seen.failedOnce.add(ctx.id)
        throw new Error('this passes')
      }
      seen.runs++
      if (chance(4) === 0) return act()
      const mark = { key: ctx.key, signal: ctx.signal }
      const live = [...running].filter(({ signal }) => !signal.aborted)
      if (live.some(({ key }) => key === ctx.key)) seen.clashes++
      seen.widest = Math.max(seen.widest, live.length + 1)
      running.add(mark)
      return (chance(12) === 0 ? delay(1 + chance(5)) : nextTurn()).then(act).finally(() => running.delete(mark))
    }
    const definition = group(world.name('model'), {
      table: codec.json(),
      joins: [rates],
      outputs: [results],
      timers: { a: { clock: 'event' }, b: { clock: 'event' } },
      time: { orderJoins: true },
      retry: { attempts: 1, delayMs: 1 },
      onError: 'skip',
      concurrency,
    })
      .on([left, right], (ctx, value) => erratic(ctx, (model) => step(model, value.name, value)))
      .onTimer('a', (ctx) => erratic(ctx, (model) => timerStep(model, 'a')))
      .onTimer('b', (ctx) => erratic(ctx, (model) => timerStep(model, 'b')))

    let interruptions = 0
    const interrupting = aroundCommits(async (commit) => {
      if (interruptions >= 2 || chance(6) > 0) return commit()
      interruptions++
      if (chance(2) === 0) await commit()
      throw new MillraceError('COMMIT_INTERRUPTED', 'The outcome is unknown.')
    })
    const uneven = beforeFetches(() => (chance(5) === 0 ? delay(chance(10)) : undefined))
    const start = async () => {
      const log = (real) => interrupting(uneven(smallFetches(1 + chance(3000))(real)))
      const app = world.interceptedApp({ log, partitions: 1, commitIntervalMs: chance(10) })
      app.processor(definition)
      await app.start()
      return app
    }

    for (let restart = 0; restart < RESTARTS; restart++) {
      const stopAt = Math.min(expected.length, seen.runs + 20 + chance(100))
      const app = await start()
      await until('some runs', () => seen.runs >= stopAt)
      await app.stop()
      const [inLeft, inRight] = await committedOffsets(world, definition, [left, right])
      const covered = ({ name }) => Number(name.slice(1)) < { L: inLeft, R: inRight }[name[0]]
      const soFar = await valuesOf(world, results)
      expect(soFar).toEqual(expected.slice(0, soFar.length))
      expect(soFar.filter(({ name }) => !name.startsWith('timer'))).toEqual(expected.filter(covered))
      if (chance(2) === 0) world.deleteStores()
    }
    const app = await start()
    await app.drain()
    await app.stop()

    expect(await valuesOf(world, results)).toEqual(expected)
    expect(expected.filter(({ name }) => name.startsWith('timer')).length).toBeGreaterThan(50)
    expect(seen.clashes).toBe(0)
    expect(seen.widest).toBeLessThanOrEqual(concurrency ?? 1)
    expect(seen.widest).toBeGreaterThanOrEqual(Math.min(concurrency ?? 1, 3))
  })
})
