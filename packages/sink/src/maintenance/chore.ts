import type { Snapshot, TableLog } from '#delta/internal'

export interface MaintenanceCounts {
  compactions: number
  filesCompacted: number
  checkpoints: number
  logFilesDeleted: number
  vacuums: number
  filesVacuumed: number
  maintenanceFailures: number
}

/** One look at a table. */
export interface Visit {
  readonly log: TableLog
  readonly snapshot: Snapshot
  /** Tells apart the sinks that share the table. */
  readonly keeper: string
  /** True when one of this instance's commits prompted it, and false for the timer. */
  readonly afterCommit: boolean
  readonly counts: MaintenanceCounts
  readonly signal: AbortSignal
}

/** One kind of upkeep for one table. It decides from the table whether it is due, so any instance can take it over. */
export interface Chore {
  readonly name: string
  /** A brief chore is left to finish when the lead is lost, and for a moment when the sink stops. */
  readonly isBrief?: boolean
  run(visit: Visit): Promise<void>
}
