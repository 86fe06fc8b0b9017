import { performance } from 'node:perf_hooks'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { afterEach, expect, test, vi } from 'vitest'
import { Pacer } from '../src/task/pacer.ts'

afterEach(() => vi.restoreAllMocks())

const TURNS = 100

/**
 * Runs groups on a simulated clock, where a record takes 1 ms and other work takes `otherMs` of each turn of the event
 * loop. A task is given as the number of records that it has in each turn. Gives each task's records in the last turn.
 */
async function simulate(groups, otherMs) {
  let now = 1
  vi.spyOn(performance, 'now').mockImplementation(() => now)
  const { signal } = new AbortController()
  let isOver = false
  let handled = groups.map((tasks) => tasks.map(() => 0))
  const runs = groups.flatMap((tasks, group) => {
    const pacer = new Pacer(
      () => false,
      () => {},
    )
    return tasks.map(async (records, task) => {
      while (!isOver) {
        await pacer.turn(signal)
        for (let left = records; left > 0 && !pacer.due(); left--) {
          now++
          handled[group][task]++
        }
        pacer.passOn()
      }
    })
  })
  for (let turn = 0; turn < TURNS; turn++) {
    handled = groups.map((tasks) => tasks.map(() => 0))
    now += otherMs(turn)
    await nextTurn()
  }
  const last = structuredClone(handled)
  isOver = true
  await Promise.all(runs)
  return last
}

const BUSY = Number.POSITIVE_INFINITY
const busyGroups = (count) => Array.from({ length: count }, () => [BUSY])
const sum = (counts) => counts.flat().reduce((total, count) => total + count)

test.each([1, 2, 5])('%i busy groups get half of a thread that other work holds for long', async (count) => {
  const handled = await simulate(busyGroups(count), () => 80)
  expect(sum(handled)).toBeGreaterThanOrEqual(70)
  expect(sum(handled)).toBeLessThanOrEqual(100)
  expect(Math.max(...handled.flat()) - Math.min(...handled.flat())).toBeLessThanOrEqual(2)
})

test.each([1, 2, 5])('the slices of %i busy groups are short again once that work has ended', async (count) => {
  const handled = await simulate(busyGroups(count), (turn) => (turn < TURNS / 2 ? 80 : 0))
  expect(Math.max(...handled.flat())).toBeLessThanOrEqual(5)
})

test('a slice is bounded after a long pause', async () => {
  expect(await simulate(busyGroups(1), () => 60_000)).toEqual([[101]])
})

test('tasks with little to do leave the rest of the slice to a busy one', async () => {
  const [[first, busy, last]] = await simulate([[1, BUSY, 1]], () => 80)
  expect([first, last]).toEqual([1, 1])
  expect(busy).toBeGreaterThanOrEqual(70)
})
