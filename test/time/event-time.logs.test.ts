import { deferred, ManualClock } from '@millrace/core'
import { codec, group, stream, table } from 'millrace'
import { expect, test } from 'vitest'
import { until } from '../support/until.ts'
import { aroundCommits, beforeFetches, describeOnLog, intercept, World } from '../support/world.ts'
import { countsOf, fill, timedStream, valuesOf } from './support.ts'

const HOUR = 3_600_000
const stamped = (...times) => times.map((at) => ['k', { at }])

async function started(app, definition) {
  app.processor(definition)
  await app.start()
  return app
}

describeOnLog('a timestamp function', () => {
  test('gives the time of the context and of outputs, and stream time never goes back, even in a restart', async () => {
    const world = new World()
    const input = stream(world.name('in'), codec.json(), {
      partitions: 1,
      timestamp: (value, record) => new Date(value.at + Number(record.headers.shift ?? 0)),
    })
    const output = stream(world.name('out'), codec.json(), { partitions: 1, settings: { 'retention.ms': -1 } })
    const definition = group(world.name('g'), { outputs: [output] }).on(input, (ctx) =>
      ctx.emit(output, ctx.key, ctx.streamTime),
    )
    for (const times of [[10, 50, 20], [30]]) {
      const app = world.app()
      const emitter = app.emitter(input)
      await started(app, definition)
      for (const at of times) await emitter.emit('k', { at }, { headers: { shift: '1' } })
      await app.drain()
      await app.stop()
    }
    const written = await world.read(output.name)
    expect(written.map(({ timestamp, value }) => `${timestamp} ${value}`)).toEqual(['11 11', '51 51', '21 51', '31 51'])
  })

  test('makes a bad record of a time that is none, or far ahead, which leaves stream time alone', async () => {
    const world = new World()
    const input = timedStream(world, 'in')
    await fill(world, input, [
      ...stamped(5, '7', null, -1, 1e300, Date.now() * 1000, Date.now() + 2 * 3_600_000),
      ['k', 'no object'],
      ...stamped(6.5),
    ])
    const seen = []
    const definition = group(world.name('g'), { onError: 'dead-letter' }).on(input, (ctx) => {
      seen.push([ctx.timestamp, ctx.streamTime])
    })
    const app = await started(world.app(), definition)
    await app.drain()
    await app.stop()
    expect(seen).toEqual([
      [5, 5],
      [6, 6],
    ])
    const letters = await world.read(definition.deadLetters.name)
    expect(letters.map(({ headers }) => String(headers['millrace.error.code']))).toEqual(Array(7).fill('BAD_TIMESTAMP'))
    expect(String(letters[4].headers['millrace.error.message'])).toContain('time.maxAheadMs')
  })

  test('is not needed by a group that has no use for time, which handles any timestamp', async () => {
    const world = new World()
    const input = stream(world.name('in'), codec.json(), { partitions: 1 })
    const records = [5, -1].map((timestamp) => ['k', 0, timestamp])
    await fill(world, input, records, () => 1)
    const seen = []
    const app = await started(
      world.app(),
      group(world.name('g')).on(input, (ctx) => void seen.push([ctx.timestamp, ctx.streamTime])),
    )
    await app.drain()
    expect(seen).toEqual([
      [5, 5],
      [-1, 5],
    ])
  })
})

describeOnLog('the inputs of a task', () => {
  test('are merged by Kafka timestamps when one is fetched late and the other fills the buffer', async () => {
    const world = new World()
    const [odd, even] = ['odd', 'even'].map((name) => stream(world.name(name), codec.json(), { partitions: 1 }))
    const records = (first) => [0, 2, 4, 6].map((step) => ['k', 'x'.repeat(70_000), first + step])
    await fill(world, odd, records(1), () => 1)
    await fill(world, even, records(2), () => 1)
    const seen = []
    const full = deferred()
    const log = beforeFetches(({ topic }) => topic === odd.name && full.promise)
    const app = await started(
      world.interceptedApp({ log, fetchBytes: 65_536 }),
      group(world.name('g')).on([even, odd], (ctx) => void seen.push(ctx.timestamp)),
    )
    await until('a full buffer', () => app.status().processors[0].bufferedBytes > 65_536)
    full.resolve()
    await app.drain()
    expect(seen).toEqual([1, 2, 3, 4, 5, 6, 7, 8])
  })

  test('wait for records that were written to another input first, however late they are fetched', async () => {
    const world = new World()
    const [slow, fast] = ['slow', 'fast'].map((name) => timedStream(world, name))
    const seen = []
    const gate = deferred()
    const log = beforeFetches(({ topic }) => topic === slow.name && gate.promise)
    const app = world.interceptedApp({ log })
    const [toSlow, toFast] = [slow, fast].map((input) => app.emitter(input))
    await started(
      app,
      group(world.name('g')).on([slow, fast], (ctx) => void seen.push(ctx.timestamp)),
    )
    await toSlow.emit('k', { at: 1 })
    await toFast.emit('k', { at: 2 })
    await until('the later record', () => seen.length > 0 || app.status().processors[0].bufferedBytes > 0)
    gate.resolve()
    await app.drain()
    expect(seen).toEqual([1, 2])
  })

  test('wait for an idle one, but not in a drain', async () => {
    const world = new World()
    const [idle, busy] = ['idle', 'busy'].map((name) => timedStream(world, name))
    await fill(world, busy, stamped(10, 30))
    const seen = []
    const app = world.app()
    const emitter = app.emitter(idle)
    await started(
      app,
      group(world.name('g'), { time: { maxWaitMs: HOUR } }).on([idle, busy], (ctx) => void seen.push(ctx.timestamp)),
    )
    await until('the records to be fetched', () => seen.length > 0 || app.status().processors[0].bufferedBytes > 0)
    await emitter.emit('k', { at: 5 })
    await emitter.emit('k', { at: 20 })
    await until('three records', () => seen.length >= 3)
    expect(seen).toEqual([5, 10, 20])
    await app.drain()
    expect(seen).toEqual([5, 10, 20, 30])
  })

  test('wait for an idle one only so long, and never for the loop', async () => {
    const world = new World()
    const [idle, busy] = ['idle', 'busy'].map((name) => timedStream(world, name))
    await fill(world, busy, stamped(1, 2, 3))
    const seen = []
    const app = world.app()
    app.processor(group(world.name('brief'), { time: { maxWaitMs: 20 } }).on([idle, busy], () => void seen.push('in')))
    await started(
      app,
      group(world.name('looped'), { loop: codec.json(), time: { maxWaitMs: HOUR } })
        .on(busy, (ctx) => ctx.loopback('k', 0))
        .onLoop(() => void seen.push('loop')),
    )
    await until('all records', () => seen.length === 6)
    expect(seen.toSorted()).toEqual(['in', 'in', 'in', 'loop', 'loop', 'loop'])
  })

  test.each([
    [true, [null, 1, 2, null, 3]],
    [false, [3, 3, 3, 3, 3]],
  ])('take joined tables in order with orderJoins: %s', async (orderJoins, expected) => {
    const world = new World()
    const input = timedStream(world, 'in')
    const rates = table(world.name('rates'), codec.json(), { partitions: 1 })
    await fill(world, input, stamped(5, 10, 25, 35, 45))
    const changes = [1, 2, null, 3].map((rate, index) => ['k', rate, 10 * (index + 1)])
    await fill(world, rates, changes)
    const seen = []
    const definition = group(world.name('g'), { joins: [rates], time: { orderJoins } }).on(input, (ctx) => {
      seen.push(ctx.join(rates) ?? null)
    })
    await (await started(world.app(), definition)).drain()
    expect(seen).toEqual(expected)
  })
})

describeOnLog('timers that one record passes', () => {
  test.each([undefined, 4])(
    'run before it in order of time, over many commits, at concurrency %s',
    async (concurrency) => {
      const world = new World()
      const input = timedStream(world, 'in')
      const output = stream(world.name('out'), codec.json(), { partitions: 1, settings: { 'retention.ms': -1 } })
      const alarms = Array.from({ length: 200 }, (_, index) => 300 - index)
      await fill(world, input, [...alarms.map((alarm) => [`k${alarm}`, { at: 1, alarm }]), ...stamped(1000)])
      const definition = group(world.name('g'), {
        outputs: [output],
        timers: { alarm: { clock: 'event' } },
        concurrency,
      })
        .on(input, (ctx, { alarm }) => (alarm ? ctx.setTimer('alarm', alarm) : ctx.emit(output, '', ctx.streamTime)))
        .onTimer('alarm', (ctx) => ctx.emit(output, 'x'.repeat(1000), ctx.streamTime))
      const sizes = []
      const log = aroundCommits((commit, { batches }) => {
        sizes.push(batches.reduce((sum, { topic, count }) => sum + (topic === output.name ? count : 0), 0))
        return commit()
      })
      const app = await started(world.interceptedApp({ log, pendingBytes: 20_000 }), definition)
      await app.drain()
      await app.stop()
      expect(await valuesOf(world, output)).toEqual([...alarms.toReversed(), 1000])
      expect(Math.max(...sizes)).toBeLessThanOrEqual(21)
    },
  )
})

describeOnLog('the idle timeout', () => {
  function alarms(world, time) {
    const input = timedStream(world, 'in')
    const output = stream(world.name('out'), codec.json(), { partitions: 1, settings: { 'retention.ms': -1 } })
    const definition = group(world.name('g'), { outputs: [output], timers: { alarm: { clock: 'event' } }, time })
      .on(input, (ctx, { alarm }) => {
        ctx.emit(output, ctx.key, `record ${ctx.timestamp} in ${ctx.streamTime}`)
        if (alarm) ctx.setTimer('alarm', alarm)
      })
      .onTimer('alarm', (ctx) => ctx.emit(output, ctx.key, `alarm in ${ctx.streamTime}`))
    return { input, output, definition }
  }

  test('moves stream time on by the wall clock, for good', async () => {
    const world = new World()
    const { input, output, definition } = alarms(world, { idleTimeoutMs: 1000 })
    await fill(world, input, [
      ['a', { at: 100, alarm: 200 }],
      ['b', { at: 100, alarm: 5100 }],
    ])
    const clock = new ManualClock(HOUR)
    const app = await started(world.interceptedApp({ clock }), definition)
    const runsAfter = async (ms) => {
      clock.moveTo(HOUR + ms)
      await app.drain()
      return countsOf(app).processed
    }
    const runs = []
    for (const ms of [0, 999, 1000, 4999, 5000]) runs.push(await runsAfter(ms))
    expect(runs).toEqual([2, 2, 3, 3, 4])
    await app.stop()

    await fill(world, input, stamped(150))
    const next = await started(world.app(), definition)
    await next.drain()
    await next.stop()
    expect((await valuesOf(world, output)).slice(2)).toEqual(['alarm in 200', 'alarm in 5100', 'record 150 in 5100'])
  })

  test('does not take records that cannot be fetched for idleness', async () => {
    const world = new World()
    const { input, output, definition } = alarms(world, { idleTimeoutMs: 1000 })
    await fill(world, input, [['a', { at: 100, alarm: 200 }]])
    const clock = new ManualClock(HOUR)
    const outage = deferred()
    let asked = 0
    const counting = (log) =>
      intercept(log, { highWatermarks: (...args) => log.highWatermarks(...args).finally(() => asked++) })
    const held = beforeFetches(({ topic, offset }) => topic === input.name && offset > 0 && outage.promise)
    const app = world.interceptedApp({ clock, log: (real) => counting(held(real)) })
    const emitter = app.emitter(input)
    await started(app, definition)
    await app.drain()
    await emitter.emit('b', { at: 150 })
    const before = asked
    clock.moveTo(2 * HOUR)
    await until('the task to look at the log', () => asked > before)
    outage.resolve()
    await app.drain()
    await app.stop()
    expect(await valuesOf(world, output)).toEqual(['record 100 in 100', 'record 150 in 150'])
  })
})
