import { deferred } from '@millrace/core'
import { codec, group, stream } from 'millrace'
import { createTester } from 'millrace/testing'
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { orders, pairsOf, receipts, spending, valuesOf } from './shop.ts'

const MINUTE = 60_000
const DAY = 86_400_000

/** An order's value says in how many milliseconds to remind, and each reminder sets the next. */
const reminding = group('remind', { timers: { remind: codec.json() }, outputs: [receipts] })
  .on(orders, (ctx, ms) => ctx.setTimer('remind', ctx.now + ms, ms))
  .onTimer('remind', (ctx, ms) => {
    ctx.emit(receipts, ctx.key, ctx.now)
    ctx.setTimer('remind', ctx.now + ms, ms)
  })

describe.each(['real', 'fake'])("with the runner's %s timers", (timers) => {
  const start = (groups, options = {}) => {
    if (timers === 'fake') vi.useFakeTimers()
    return createTester(groups, { now: 0, ...options })
  }
  afterEach(() => vi.useRealTimers())

  test('wall timers fire in order across partitions, each at its own time', async () => {
    const tester = await start(reminding, { partitions: 4 })
    await tester.send(orders, 'slow', 5 * DAY)
    await tester.send(orders, 'quick', 2 * DAY)
    await tester.advance(2 * DAY - 1)
    expect(await tester.read(receipts)).toEqual([])
    await tester.advanceTo(new Date(6 * DAY))
    expect(pairsOf(await tester.read(receipts))).toEqual([
      ['quick', 2 * DAY],
      ['quick', 4 * DAY],
      ['slow', 5 * DAY],
      ['quick', 6 * DAY],
    ])
  })

  test('a timer that came due while nothing ran fires at the restart', async () => {
    const tester = await start(reminding)
    await tester.send(orders, 'a', MINUTE)
    await tester.restart({ downMs: DAY })
    expect(valuesOf(await tester.read(receipts))).toEqual([DAY])
  })

  test('an entry expires as a tombstone', async () => {
    const spend = spending({ ttlMs: DAY })
    const tester = await start(spend)
    await tester.send(orders, 'a', 1)
    await tester.advance(DAY - 1)
    expect(await tester.get(spend.table, 'a')).toBe(1)
    await tester.advance(1)
    expect(await tester.get(spend.table, 'a')).toBeUndefined()
    expect(valuesOf(await tester.read(spend.table))).toEqual([1, null])
  })

  test('a window closes by a later record, or by the idle timeout', async () => {
    const counting = group('count', {
      windows: { minute: { value: codec.json(), sizeMs: MINUTE, graceMs: 0, emit: 'close' } },
      time: { idleTimeoutMs: 10 * MINUTE },
    }).on(orders, (ctx, cents) => ctx.updateWindow('minute', (sum = 0) => sum + cents))
    const tester = await start(counting)
    const results = async () =>
      (await tester.entries(counting.windows.minute)).map(({ key, value }) => [key.start, value])
    await tester.send(orders, 'a', 1, { timestamp: 1000 })
    await tester.send(orders, 'a', 2, { timestamp: 2000 })
    expect(await results()).toEqual([])
    await tester.send(orders, 'a', 4, { timestamp: MINUTE })
    await tester.advance(9 * MINUTE)
    expect(await results()).toEqual([[0, 3]])
    await tester.advance(3 * MINUTE)
    expect(await results()).toEqual([
      [0, 3],
      [MINUTE, 4],
    ])
    expect(await tester.get(counting.windows.minute, { key: 'a', start: 0, end: MINUTE })).toBe(3)
  })

  test('a backlog is taken in timestamp order, and no record waits for an empty input', async () => {
    const other = stream('other', codec.json())
    const merge = group('merge', { outputs: [receipts], time: { maxWaitMs: DAY } }).on([orders, other], (ctx) =>
      ctx.emit(receipts, 'all', ctx.timestamp),
    )
    const tester = await start(merge)
    const at = (topic, timestamp) => ({ topic, key: 'a', value: 0, timestamp })
    await tester.sendAll([at(orders, 2), at(orders, 4), at(other, 1), at(other, 3)])
    await tester.send(orders, 'a', 0, { timestamp: 5 })
    expect(valuesOf(await tester.read(receipts))).toEqual([1, 2, 3, 4, 5])
  })

  const hanging = (timeoutMs) =>
    group('hang', { timeoutMs, onError: 'dead-letter' }).on(orders, () => new Promise(() => {}))

  test('a handler times out when the clock is moved past its limit', async () => {
    const hang = hanging(DAY)
    const tester = await start(hang)
    const sent = tester.send(orders, 'a', 1)
    await tester.advance(DAY - 1)
    expect(await tester.read(hang.deadLetters)).toEqual([])
    await tester.advance(1)
    await sent
    expect(String((await tester.read(hang.deadLetters))[0].headers['millrace.error.code'])).toBe('TIMED_OUT')
  })

  test('a handler times out in real time too', async () => {
    const hang = hanging(5)
    const tester = await start(hang)
    await tester.send(orders, 'a', 1)
    expect(await tester.read(hang.deadLetters)).toHaveLength(1)
  })
})

test('days that pass on fake timers move neither the clock nor the tables', async () => {
  vi.useFakeTimers()
  onTestFinished(() => vi.useRealTimers())
  const spend = spending({ ttlMs: DAY, guarantee: 'at-least-once' })
  const follow = group('follow', { joins: [spend.table], outputs: [orders] }).on(stream('again', codec.json()), (ctx) =>
    ctx.emit(orders, ctx.key, ctx.join(spend.table)),
  )
  const tester = await createTester([spend, follow])
  await tester.send(orders, 'a', 1)
  for (const total of [2, 4, 8]) {
    vi.advanceTimersByTime(30 * DAY)
    await tester.send(stream('again', codec.json()), 'a', 0)
    expect(await tester.get(spend.table, 'a')).toBe(total)
  }
})

test("a timer's failure rejects the call that moved the clock, which stays at that moment", async () => {
  const failing = group('fail', { timers: { bang: {} } })
    .on(orders, (ctx) => ctx.setTimer('bang', 500))
    .onTimer('bang', () => expect.unreachable('bang'))
  const tester = await createTester(failing, { now: 0 })
  await tester.send(orders, 'a', 1)
  await expect(tester.advance(DAY)).rejects.toMatchObject({ code: 'HANDLER_FAILED' })
  expect(tester.now).toBe(500)
})

test('a later record overlaps with a handler that still waits', async () => {
  const gate = deferred()
  const overlapping = group('overlap', { concurrency: 2, outputs: [receipts] }).on(orders, async (ctx) => {
    await (ctx.key === 'first' ? gate.promise : gate.resolve())
    ctx.emit(receipts, ctx.key, 0)
  })
  const tester = await createTester(overlapping)
  await Promise.all([tester.send(orders, 'first', 1), tester.send(orders, 'second', 1)])
  expect((await tester.read(receipts)).map(({ key }) => key)).toEqual(['first', 'second'])
})
