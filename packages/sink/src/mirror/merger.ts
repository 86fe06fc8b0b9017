import { childController, ignore, messageOf } from '#core'
import type { Snapshot } from '#delta/internal'
import { isDeltaError, isLostRace } from '../errors.ts'
import type { SinkParts } from '../mode.ts'
import type { EditParts } from './edit.ts'
import { planMerges } from './layout.ts'
import { Merge } from './merge.ts'
import { type IndexedFile, liveRowsOf } from './places.ts'

/** A merge takes no further group past this, so that small files do not wait long behind large ones. */
const ROWS_PER_MERGE = 1_000_000
const CLOSE_PATIENCE_MS = 2000

export type InTurn = <T>(work: () => Promise<T>) => Promise<T>

/** Has the index follow the snapshot for these partitions. */
export type Follow = (snapshot: Snapshot, partitions: readonly number[], signal: AbortSignal) => Promise<EditParts>

interface Job {
  readonly merge: Merge
  readonly parts: EditParts
  readonly partitions: readonly number[]
  readonly life: AbortController
  /** Whether the copies were made. */
  readonly copied: Promise<boolean>
}

/**
 * Runs one merge at a time beside the commits of a mirror with deletion vectors, and commits it between two of them.
 * It takes only partitions that this instance has just written, so instances leave each other's files alone.
 */
export class Merger {
  readonly counts = { merges: 0, rowsMerged: 0, merging: 0 }
  inTurn: InTurn = (work) => work()
  readonly #sink: SinkParts
  readonly #follow: Follow
  /** The partitions that were written since they were last found to need no merge. */
  readonly #written = new Set<number>()
  #job: Job | undefined

  constructor(sink: SinkParts, follow: Follow) {
    this.#sink = sink
    this.#follow = follow
  }

  /** Called in turn, with an index that has followed the snapshot. */
  committed(snapshot: Snapshot, parts: EditParts, partitions: readonly number[]): void {
    for (const partition of partitions) this.#written.add(partition)
    if (this.#job === undefined) this.#start(snapshot, parts)
  }

  /** Called in turn. It lets a short merge end, or an app that runs only briefly would never merge. */
  async close(): Promise<void> {
    const job = this.#job
    if (job === undefined) return
    const timer = setTimeout(() => job.life.abort(), CLOSE_PATIENCE_MS)
    await this.#end(job)
    clearTimeout(timer)
  }

  #start(snapshot: Snapshot, parts: EditParts): void {
    const written = this.#written
    const files = parts.index.places
      .files()
      .filter(({ partition }) => partition === undefined || written.has(partition))
    const groups = parts.usesVectors ? firstGroups(planMerges(files)) : []
    if (groups.length === 0) {
      written.clear()
      return
    }
    const merge = new Merge(snapshot, parts, groups)
    const life = childController()
    const copied = merge.copy(life.signal).then(
      () => true,
      (error) => this.#giveUp(error, life.signal),
    )
    const job = { merge, parts, partitions: [...written], life, copied }
    this.#job = job
    this.counts.merging = 1
    const endAndGoOn = async () => {
      const next = this.#job === job ? await this.#end(job) : undefined
      if (next) this.#start(next.snapshot, next.parts)
    }
    copied.then(() => this.inTurn(endAndGoOn)).catch(ignore)
  }

  /** Never rejects. After a failure, the mirror's next commit brings the next try. */
  async #end(job: Job): Promise<{ snapshot: Snapshot; parts: EditParts } | undefined> {
    const { merge, partitions, life, copied } = job
    const { spec, target } = this.#sink
    let mayBeCommitted = false
    try {
      const latest = (await copied) ? await target.latest() : undefined
      const parts = latest && (await this.#follow(latest, partitions, life.signal))
      if (!latest || parts?.index !== job.parts.index || !parts.usesVectors) return undefined
      const transaction = target.transaction(latest, [])
      if (!(await merge.fill(transaction, latest))) return undefined
      const snapshot = await transaction
        .commit({ operation: 'OPTIMIZE', parameters: { sink: spec.name }, maintain: false })
        .finally(() => {
          mayBeCommitted = transaction.mayHaveCommitted
        })
      this.counts.merges++
      this.counts.rowsMerged += merge.rowCount
      return { snapshot, parts: await this.#follow(snapshot, partitions, life.signal) }
    } catch (error) {
      this.#giveUp(error, life.signal)
      return undefined
    } finally {
      if (!mayBeCommitted) await merge.discard()
      life.abort()
      this.#job = undefined
      this.counts.merging = 0
    }
  }

  #giveUp(error: unknown, signal: AbortSignal): false {
    // Someone else's compaction was first, and has done the work.
    if (signal.aborted || isLostRace(error) || isDeltaError(error, 'FILE_MISSING')) return false
    const { spec, host } = this.#sink
    const fields = { sink: spec.name, reason: messageOf(error) }
    host.runtime.logger.warn(fields, "Merging the mirror's files failed, and is tried again after its next commit.")
    return false
  }
}

/** The smallest first, because they do most for the number of files. */
function firstGroups(groups: readonly IndexedFile[][]): IndexedFile[][] {
  const sized = groups.map((files) => ({ files, rows: files.reduce((rows, file) => rows + liveRowsOf(file), 0) }))
  const chosen: IndexedFile[][] = []
  let gathered = 0
  for (const { files, rows } of sized.sort((a, b) => a.rows - b.rows)) {
    gathered += rows
    if (chosen.length === 0 || gathered <= ROWS_PER_MERGE) chosen.push(files)
  }
  return chosen
}
