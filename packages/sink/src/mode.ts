import type { WorkerHost } from '#core'
import type { Snapshot } from '#delta/internal'
import type { Draft } from './draft.ts'
import type { SinkSpec } from './options/spec.ts'
import type { Cut } from './partition.ts'
import type { RecordShaper } from './rows/shaper.ts'
import type { Target } from './table/target.ts'

export interface SinkParts {
  readonly spec: SinkSpec
  readonly host: WorkerHost
  readonly target: Target
  readonly shaper: RecordShaper
}

/** How records become changes to the table. Calls never overlap, and each may be repeated on a newer snapshot. */
export interface Mode {
  write(draft: Draft, cuts: readonly Cut[]): Promise<void>
  /** Makes up for tombstones that the topic may no longer have. False if all is well. */
  repair?(draft: Draft, partition: number): Promise<boolean>
  /** After a commit for these partitions. */
  committed?(snapshot: Snapshot, partitions: readonly number[], signal: AbortSignal): Promise<void>
  close?(): Promise<void>
}
