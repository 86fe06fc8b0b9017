import type { Logger } from '#core'
import { sleep } from '../lifetime.ts'
import { PassingFault } from '../protocol/faults.ts'

const LONGEST_PAUSE_MS = 500
const LONGEST_WAIT_MS = 25
const DOUBTFUL_ATTEMPTS = 8
/** Leader elections and the like pass sooner, and are no news. */
const QUIET_MS = 2000
const WARNING_INTERVAL_MS = 30_000

/** Repeats calls through passing faults, and reports an outage without flooding the log. */
export class Retrier {
  readonly #logger: Logger
  /** Spreads clients apart, but keeps one client's retries together so that they share requests. */
  readonly #jitter = 0.8 + Math.random() * 0.4
  #warnedAt = Number.NEGATIVE_INFINITY
  #troubled = 0
  #warned = false

  constructor(logger: Logger) {
    this.#logger = logger
  }

  async run<T>(signal: AbortSignal, attempt: () => Promise<T>): Promise<T> {
    const startedAt = Date.now()
    let failures = 0
    let doubts = 0
    let succeeded = false
    try {
      for (;;) {
        signal.throwIfAborted()
        try {
          const result = await attempt()
          succeeded = true
          return result
        } catch (fault) {
          if (!(fault instanceof PassingFault) || fault.answer === 'rejoin') throw fault
          if (fault.answer === 'doubt' && ++doubts === DOUBTFUL_ATTEMPTS) throw fault.final
          if (failures++ === 0) this.#troubled++
          this.#report(fault, Date.now() - startedAt)
          const pause = fault.answer === 'wait' ? Math.min(2 * failures, LONGEST_WAIT_MS) : 5 * 2 ** failures
          await sleep(Math.min(pause, LONGEST_PAUSE_MS) * this.#jitter, signal)
        }
      }
    } finally {
      if (failures > 0 && --this.#troubled === 0 && this.#warned) {
        this.#warned = false
        if (succeeded) this.#logger.info({}, 'Kafka answers again.')
      }
    }
  }

  #report(fault: PassingFault, waitedMs: number): void {
    // Waiting out another member's transaction is ordinary for as long as its timeout.
    const quietMs = fault.answer === 'wait' ? WARNING_INTERVAL_MS : QUIET_MS
    if (waitedMs < quietMs || Date.now() - this.#warnedAt < WARNING_INTERVAL_MS) return
    this.#warnedAt = Date.now()
    this.#warned = true
    this.#logger.warn({ waitedMs, calls: this.#troubled }, `${fault.message} Still trying.`)
  }
}
