import { backoffMs, childController, type Logger, messageOf } from '#core'
import type { TableLog } from '#delta/internal'
import type { Chore, MaintenanceCounts } from './chore.ts'

export interface RoutineSetting {
  readonly sink: string
  readonly keeper: string
  readonly intervalMs: number
  readonly logger: Logger
  readonly counts: MaintenanceCounts
  /** Aborts when the sink has stopped waiting. */
  readonly closed: AbortSignal
}

const LONGEST_BACKOFF_MS = 600_000

/** Runs one chore, one visit at a time, while this instance leads. Chores never wait for each other. */
export class Routine {
  readonly #chore: Chore
  readonly #logOf: () => TableLog | undefined
  readonly #setting: RoutineSetting
  #term: AbortController | undefined
  #timer: NodeJS.Timeout | undefined
  #running: Promise<void> | undefined
  #wanted: 'timer' | 'commit' | undefined
  #failures = 0
  #tableId: string | undefined

  constructor(chore: Chore, logOf: () => TableLog | undefined, setting: RoutineSetting) {
    this.#chore = chore
    this.#logOf = logOf
    this.#setting = setting
  }

  /** Visits at once, so that a process which never lives for a whole interval still does what is due. */
  start(): void {
    this.#term ??= childController(this.#setting.closed)
    this.#want('timer')
  }

  stop(): void {
    clearTimeout(this.#timer)
    this.#term?.abort()
    this.#term = undefined
    if (!this.#chore.isBrief) this.#wanted = undefined
  }

  committed(): void {
    if (this.#term && this.#failures === 0) this.#want('commit')
  }

  async idle(): Promise<void> {
    await this.#running
  }

  #want(reason: 'timer' | 'commit'): void {
    if (this.#wanted !== 'timer') this.#wanted = reason
    this.#running ??= this.#work()
  }

  async #work(): Promise<void> {
    while (this.#wanted) {
      const afterCommit = this.#wanted === 'commit'
      this.#wanted = undefined
      await this.#visit(afterCommit)
      if (this.#failures > 0 && this.#wanted === 'commit') this.#wanted = undefined
      if (!afterCommit || this.#failures > 0) this.#schedule()
    }
    this.#running = undefined
  }

  #schedule(): void {
    clearTimeout(this.#timer)
    if (!this.#term) return
    const { intervalMs } = this.#setting
    const firstRetryMs = Math.min(intervalMs, 1000)
    const waitMs = this.#failures === 0 ? intervalMs : backoffMs(this.#failures - 1, firstRetryMs, LONGEST_BACKOFF_MS)
    this.#timer = setTimeout(() => this.#want('timer'), waitMs).unref()
  }

  async #visit(afterCommit: boolean): Promise<void> {
    const { sink, keeper, counts, logger, closed } = this.#setting
    const signal = this.#chore.isBrief ? closed : this.#term?.signal
    const log = this.#logOf()
    if (!log || !signal || signal.aborted) return
    try {
      const snapshot = afterCommit ? log.snapshot : await log.update()
      this.#tableId ??= snapshot.id
      // A table that has taken the place of the sink's is someone else's.
      if (snapshot.id === this.#tableId) await this.#chore.run({ log, snapshot, keeper, afterCommit, counts, signal })
      this.#failures = 0
    } catch (error) {
      if (signal.aborted) return
      this.#failures++
      counts.maintenanceFailures++
      const details = { sink, location: log.storage.location, task: this.#chore.name, reason: messageOf(error) }
      logger.warn(details, 'Maintenance of the Delta table failed, and is tried again later.')
    }
  }
}
