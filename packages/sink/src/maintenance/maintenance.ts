import { abortable, ignore, type Logger, withDeadline } from '#core'
import type { TableLog } from '#delta/internal'
import type { MaintenanceSpec } from '../options/maintenance.ts'
import { checkpoints } from './checkpoints.ts'
import type { MaintenanceCounts } from './chore.ts'
import { Compaction } from './compaction.ts'
import { logCleanUp } from './log-clean-up.ts'
import { Routine, type RoutineSetting } from './routine.ts'
import { vacuuming } from './vacuum.ts'

/** How long a stop waits for a checkpoint to finish, and for other work to take back its files. */
const CLOSE_PATIENCE_MS = 2000

/**
 * Looks after a sink's Delta tables in the background, on the instance that owns the lead partition. Nothing depends
 * on there being only one such instance: a second wastes work and no more. No method throws.
 */
export class Maintenance {
  readonly counts: MaintenanceCounts = {
    compactions: 0,
    filesCompacted: 0,
    checkpoints: 0,
    logFilesDeleted: 0,
    vacuums: 0,
    filesVacuumed: 0,
    maintenanceFailures: 0,
  }
  readonly #spec: MaintenanceSpec['maintenance']
  readonly #leadPartition: number
  readonly #setting: RoutineSetting
  readonly #closed = new AbortController()
  readonly #routines: Routine[] = []
  #leads = false

  /** `leadPartition` is the lowest source partition that the sink takes. */
  constructor({ name, maintenance }: MaintenanceSpec & { name: string }, logger: Logger, leadPartition: number) {
    this.#spec = maintenance
    this.#leadPartition = leadPartition
    this.#setting = {
      sink: name,
      keeper: `${name}-${leadPartition}`,
      intervalMs: maintenance.intervalMs,
      logger,
      counts: this.counts,
      closed: this.#closed.signal,
    }
  }

  /** Adds a table. `logOf` gives `undefined` until it exists. Commits to it should pass `maintain: false`. */
  keep(logOf: () => TableLog | undefined, mode: 'append' | 'mirror'): void {
    const spec = this.#spec
    const chores = [
      spec.checkpoints && checkpoints(spec.checkpoints.everyCommits),
      spec.logCleanUp && logCleanUp(spec.logCleanUp.intervalMs),
      spec.vacuum && vacuuming(spec.vacuum),
      spec.compaction && mode === 'append' && new Compaction(spec.compaction, spec.vacuum?.graceMs),
    ]
    for (const chore of chores) {
      if (!chore) continue
      const routine = new Routine(chore, logOf, this.#setting)
      this.#routines.push(routine)
      if (this.#leads) routine.start()
    }
  }

  assigned(partition: number): void {
    if (partition !== this.#leadPartition) return
    this.#leads = true
    for (const routine of this.#routines) routine.start()
  }

  revoked(partitions: readonly number[]): void {
    if (!partitions.includes(this.#leadPartition)) return
    this.#leads = false
    for (const routine of this.#routines) routine.stop()
  }

  /** After a commit to any of the tables. */
  committed(): void {
    for (const routine of this.#routines) routine.committed()
  }

  async close(): Promise<void> {
    this.revoked([this.#leadPartition])
    const idle = Promise.all(this.#routines.map((routine) => routine.idle()))
    await withDeadline(CLOSE_PATIENCE_MS, undefined, (patience) => abortable(idle, patience)).catch(ignore)
    this.#closed.abort()
  }
}
