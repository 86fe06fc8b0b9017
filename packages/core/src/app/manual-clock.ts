import { clearImmediate, setImmediate } from 'node:timers'
import { ignore } from '../util/async.ts'
import type { CancelTimer, Clock } from './clock.ts'

interface Alarm {
  readonly time: number
  readonly callback: () => void
}

/** A clock that stands still until it is moved. */
export class ManualClock implements Clock {
  readonly #alarms = new Set<Alarm>()
  #now: number

  constructor(now: number) {
    this.#now = now
  }

  /** When the earliest callback is due, or Infinity. */
  get next(): number {
    let next = Number.POSITIVE_INFINITY
    for (const { time } of this.#alarms) next = Math.min(next, time)
    return next
  }

  now(): number {
    return this.#now
  }

  at(time: number, callback: () => void): CancelTimer {
    const alarm = { time, callback }
    this.#alarms.add(alarm)
    if (time <= this.#now) setImmediate(() => this.#ring(alarm))
    return () => void this.#alarms.delete(alarm)
  }

  timeout(ms: number, callback: () => void): CancelTimer {
    return this.at(this.#now + ms, callback)
  }

  pause(_ms: number, callback: () => void): CancelTimer {
    const turn = setImmediate(callback)
    return () => clearImmediate(turn)
  }

  upkeep(): CancelTimer {
    return ignore
  }

  /** Sets the time, and calls back in order what is then due. It does not wait for the work that this begins. */
  moveTo(time: number): void {
    this.#now = time
    const due = [...this.#alarms].filter((alarm) => alarm.time <= time).sort((a, b) => a.time - b.time)
    for (const alarm of due) this.#ring(alarm)
  }

  #ring(alarm: Alarm): void {
    if (this.#alarms.delete(alarm)) alarm.callback()
  }
}
