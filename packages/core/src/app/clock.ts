import { clearInterval, clearTimeout, setInterval, setTimeout } from 'node:timers'
import { abortable } from '../util/async.ts'

export type CancelTimer = () => void

/** Time as users' code sees it, which a test can take over. The engine's own pacing keeps to real time. */
export interface Clock {
  /** In epoch milliseconds. */
  now(): number
  /** Calls back once `now()` has reached `time`, and never from within this call. */
  at(time: number, callback: () => void): CancelTimer
  /** Calls back when work has had `ms` to finish, even if the date is set meanwhile. */
  timeout(ms: number, callback: () => void): CancelTimer
  /** Ends a wait that holds work up, as before a retry. A test's clock cuts it short, and leaves `now()` as it is. */
  pause(ms: number, callback: () => void): CancelTimer
  /** Repeats upkeep that no handler can notice. A test's clock leaves it out, and so holds no timer open. */
  upkeep(intervalMs: number, callback: () => void): CancelTimer
}

/** Node's timers notice neither a date that is set nor a machine that was suspended, so a long wait looks again. */
const RECHECK_MS = 1000

function after(ms: number, callback: () => void): CancelTimer {
  const timer = setTimeout(callback, ms)
  return () => clearTimeout(timer)
}

export const systemClock: Clock = {
  now: () => Date.now(),
  at(time, callback) {
    const wait = () => setTimeout(check, Math.max(0, Math.min(time - Date.now(), RECHECK_MS)))
    const check = () => {
      if (Date.now() >= time) callback()
      else timer = wait()
    }
    let timer = wait()
    return () => clearTimeout(timer)
  },
  timeout: after,
  pause: after,
  upkeep(intervalMs, callback) {
    const timer = setInterval(callback, intervalMs)
    return () => clearInterval(timer)
  },
}

/** `clock.pause` as a promise, which rejects when the signal aborts. */
export function pauseFor(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  let cancel: CancelTimer | undefined
  const over = new Promise<void>((resolve) => {
    cancel = clock.pause(ms, resolve)
  })
  return abortable(over, signal).finally(cancel)
}
