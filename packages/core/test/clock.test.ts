import { afterEach, expect, test, vi } from 'vitest'
import { pauseFor, systemClock } from '../src/app/clock.ts'
import { deferred } from '../src/util/async.ts'

const YEAR = 365 * 86_400_000

afterEach(() => vi.useRealTimers())

test('an alarm is never early, never synchronous, and can be cancelled', async () => {
  const rung = []
  const last = deferred()
  const start = Date.now()
  systemClock.at(start - YEAR, () => rung.push('overdue'))
  systemClock.at(start + 1, () => rung.push('cancelled'))()
  const cancelFar = systemClock.at(start + YEAR, () => rung.push('far'))
  systemClock.at(start + 20, () => last.resolve(Date.now()))
  expect(rung).toEqual([])
  expect(await last.promise).toBeGreaterThanOrEqual(start + 20)
  cancelFar()
  expect(rung).toEqual(['overdue'])
})

test('an alarm notices that the date was set', async () => {
  const rung = deferred()
  const time = Date.now() + YEAR
  systemClock.at(time, () => rung.resolve(Date.now()))
  vi.useFakeTimers({ toFake: ['Date'], now: time })
  expect(await rung.promise).toBe(time)
})

test('a pause ends with its signal', async () => {
  await expect(pauseFor(systemClock, 3_600_000, AbortSignal.abort('enough'))).rejects.toBe('enough')
})
