import type { RestoreEvent } from '../app/events.ts'
import type { Runtime } from '../app/runtime.ts'

const EVENT_EVERY_MS = 250
const LOG_EVERY_MS = 5000

/** Reports one restore, as events and as log lines. */
export class RestoreProgress {
  readonly #runtime: Runtime
  readonly #subject: Pick<RestoreEvent, 'table' | 'group' | 'partitions'>
  readonly #total: number
  readonly #startedAt = performance.now()
  #announcedAt = Number.NEGATIVE_INFINITY
  #loggedAt = this.#startedAt

  constructor(runtime: Runtime, subject: Pick<RestoreEvent, 'table' | 'group' | 'partitions'>, total: number) {
    this.#runtime = runtime
    this.#subject = subject
    this.#total = total
  }

  report(left: number): void {
    const now = performance.now()
    const finished = left === 0
    if (this.#total === 0 || (!finished && now - this.#announcedAt < EVENT_EVERY_MS)) return
    this.#announcedAt = now
    const total = this.#total
    const done = total - left
    const rate = Math.round((done * 1000) / Math.max(now - this.#startedAt, 1))
    const event = { ...this.#subject, done, total, rate, finished }
    this.#runtime.announce('restore', event)
    if (!finished && now - this.#loggedAt < LOG_EVERY_MS) return
    this.#loggedAt = now
    const verb = finished ? 'Restored' : 'Restoring'
    this.#runtime.logger.info(event, `${verb} ${event.table}: ${done} of ${total} offsets, ${rate} a second`)
  }
}
