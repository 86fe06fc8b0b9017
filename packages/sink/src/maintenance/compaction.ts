import { isDeepStrictEqual } from 'node:util'
import { type AddFile, DataWriter, readFiles, type Snapshot, Transaction } from '#delta/internal'
import { isDeltaError, isLostRace } from '../errors.ts'
import type { CompactionSpec } from '../options/maintenance.ts'
import type { Chore, Visit } from './chore.ts'
import { planCompaction } from './compaction-plan.ts'
import { readNote, writeNote } from './notes.ts'
import { givingWay } from './pace.ts'
import { requireSafeFromVacuum } from './vacuum.ts'

/** Of several sinks that append to one table, the one that has compacted this lately goes on doing it. */
const LEASE_MS = 600_000

/** Merges an append table's small files. It changes no row, so it never conflicts with an append. */
export class Compaction implements Chore {
  readonly name = 'compaction'
  readonly #spec: CompactionSpec
  readonly #graceMs: number | undefined
  readonly #unreadable = new Set<string>()
  #plannedAt = 0

  constructor(spec: CompactionSpec, graceMs: number | undefined) {
    this.#spec = spec
    this.#graceMs = graceMs
  }

  async run(visit: Visit): Promise<void> {
    const { log, afterCommit, signal } = visit
    // Planning reads the whole file list, and a compaction after every commit would double the log.
    if (afterCommit && visit.snapshot.version - this.#plannedAt < this.#spec.minFiles) return
    const pause = givingWay(signal)
    // A merge may fill the next tier.
    for (let { snapshot } = visit; snapshot.id === visit.snapshot.id; snapshot = log.snapshot) {
      this.#plannedAt = snapshot.version
      const commits = await planCompaction(snapshot, this.#spec, this.#unreadable, pause)
      for (const merges of commits) {
        if (!(await this.#takeLease(visit)) || !(await this.#compact({ ...visit, snapshot }, merges, pause))) return
      }
      // What writers have added meanwhile is left to gather.
      if (commits.length === 0 || log.snapshot.version > snapshot.version + commits.length) return
    }
  }

  async #takeLease(visit: Visit): Promise<boolean> {
    const note = await readNote(visit, this.name)
    const ageMs = Date.now() - (note?.at ?? 0)
    if (note?.keeper !== visit.keeper && ageMs < LEASE_MS) return false
    if (ageMs > LEASE_MS / 10) await writeNote(visit, this.name)
    return true
  }

  /** False if the table has changed in a way that needs a new plan. */
  async #compact(visit: Visit, merges: AddFile[][], pause: () => Promise<void>): Promise<boolean> {
    const { log, snapshot, counts, signal } = visit
    const startedAt = Date.now()
    const sources = merges.flat()
    if (!stillApplies(snapshot, log.snapshot, sources)) return false
    const writer = new DataWriter(snapshot, { dataChange: false, targetFileBytes: Number.MAX_SAFE_INTEGER })
    let transaction: Transaction | undefined
    try {
      for (const files of merges) await this.#merge(snapshot, files, writer, pause)
      const merged = await writer.finish()
      // From the latest version, or the sink's commits would wait while those made meanwhile are read and checked.
      const latest = await log.update()
      signal.throwIfAborted()
      if (!stillApplies(snapshot, latest, sources)) return false
      requireSafeFromVacuum(startedAt, latest, this.#graceMs)
      transaction = new Transaction(log, latest).remove(sources, { dataChange: false }).add(merged)
      const metrics = { numAddedFiles: merged.length, numRemovedFiles: sources.length }
      await transaction.commit({ operation: 'OPTIMIZE', parameters: { auto: true }, metrics, maintain: false })
      counts.compactions++
      counts.filesCompacted += sources.length
      return true
    } catch (error) {
      if (isLostRace(error)) return false
      throw error
    } finally {
      if (!transaction?.mayHaveCommitted) await writer.abort()
    }
  }

  /** Holds one row group of the file being read and one of the file being written. */
  async #merge(snapshot: Snapshot, files: AddFile[], writer: DataWriter, pause: () => Promise<void>): Promise<void> {
    let reading = 0
    const onProgress = ({ done }: { done: number }) => {
      reading = done
    }
    try {
      for await (const rows of readFiles(snapshot, files, undefined, onProgress)) {
        for (const row of rows) writer.writeStored(row)
        if (writer.needsDrain) await writer.drain()
        await pause()
      }
    } catch (error) {
      // One bad file must not keep all others small.
      const culprit = isDeltaError(error, 'FILE_DAMAGED', 'FILE_MISSING') ? files[reading] : undefined
      if (culprit) this.#unreadable.add(culprit.path)
      throw error
    }
    writer.endFiles()
  }
}

function stillApplies({ definition }: Snapshot, latest: Snapshot, sources: readonly AddFile[]): boolean {
  const { protocol, metadata } = latest.definition
  const isSameTable = isDeepStrictEqual([definition.protocol, definition.metadata], [protocol, metadata])
  return isSameTable && sources.every(({ path }) => latest.file(path))
}
