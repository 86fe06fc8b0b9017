import type { Clock } from '../app/clock.ts'
import { NO_TIME } from './run.ts'

/** Works out how far the wall clock has carried the stream time of a task that gets no records. */
export class IdleTime {
  /** Jobs that are due up to here may run, although no record has passed them. */
  horizon = NO_TIME
  readonly #clock: Clock
  readonly #timeoutMs: number
  #streamTime = NO_TIME
  #since = 0
  #records = 0
  #checking = false

  constructor(clock: Clock, timeoutMs: number, streamTime: number) {
    this.#clock = clock
    this.#timeoutMs = timeoutMs
    this.noteRecord(streamTime)
  }

  noteRecord(streamTime: number): void {
    this.horizon = NO_TIME
    this.#streamTime = streamTime
    this.#since = this.#clock.now()
    this.#records++
  }

  /** When the wall clock carries stream time to `dueAt`, if no record comes. */
  reaches(dueAt: number): number {
    if (this.#streamTime === NO_TIME) return Number.POSITIVE_INFINITY
    return this.#since + Math.max(this.#timeoutMs, dueAt - this.#streamTime)
  }

  /** When idleness brought an event-time job that is due. NO_TIME when a record did. */
  brought(dueAt: number): number {
    return dueAt > this.#streamTime && dueAt <= this.horizon ? this.reaches(dueAt) : NO_TIME
  }

  /**
   * Moves the horizon to the present, once `isIdle` has confirmed with the log that nothing is left to read. Silence
   * alone may be an outage, after which the records that waited would all be late. Undefined while it is under way.
   */
  advance(isIdle: () => Promise<boolean>): Promise<void> | undefined {
    if (this.#checking) return undefined
    this.#checking = true
    const records = this.#records
    const horizon = this.#streamTime + this.#clock.now() - this.#since
    return isIdle().then((idle) => {
      this.#checking = false
      if (idle && records === this.#records) this.horizon = horizon
    })
  }
}
