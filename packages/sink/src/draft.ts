import { setImmediate as nextTurn } from 'node:timers/promises'
import { type AddFile, DataWriter, type Snapshot, type Transaction, type WriterOptions } from '#delta/internal'
import { isDeltaError } from './errors.ts'
import type { Pace } from './partition.ts'

const PARTITION_TAG = 'millrace.partition'

/** The source partition of all of a file's rows. `undefined` for a file that someone else wrote, which may mix them. */
export function sourcePartitionOf({ tags }: AddFile): number | undefined {
  const tag = tags?.[PARTITION_TAG]
  return typeof tag === 'string' && /^\d+$/.test(tag) ? Number(tag) : undefined
}

/** One attempt at a commit, and the files written for it. */
export class Draft implements Pace {
  readonly snapshot: Snapshot
  readonly transaction: Transaction
  readonly signal: AbortSignal
  readonly counts = { rowsWritten: 0, filesWritten: 0 }
  readonly #writers: DataWriter[] = []
  #mayBeCommitted = false

  constructor(snapshot: Snapshot, transaction: Transaction, signal: AbortSignal) {
    this.snapshot = snapshot
    this.transaction = transaction
    this.signal = signal
  }

  writer(partition: number | undefined, options: WriterOptions = {}): DataWriter {
    const tags = partition === undefined ? undefined : { [PARTITION_TAG]: String(partition) }
    const writer = new DataWriter(this.snapshot, { ...options, tags })
    this.#writers.push(writer)
    return writer
  }

  async pause(): Promise<void> {
    await nextTurn()
    for (const writer of this.#writers) if (writer.needsDrain) await writer.drain()
    this.signal.throwIfAborted()
  }

  async finishFiles(): Promise<void> {
    for (const writer of this.#writers) {
      const files = await writer.finish()
      this.transaction.add(files)
      this.counts.filesWritten += files.length
      this.counts.rowsWritten += writer.rowCount
    }
  }

  async commit(parameters: Record<string, unknown>): Promise<Snapshot> {
    this.signal.throwIfAborted()
    this.#mayBeCommitted = true
    const metrics = { numOutputRows: this.counts.rowsWritten, numAddedFiles: this.counts.filesWritten }
    try {
      return await this.transaction.commit({ operation: 'STREAMING UPDATE', parameters, metrics })
    } catch (error) {
      this.#mayBeCommitted = !isDeltaError(error, 'CONFLICT', 'TXN_MISMATCH')
      throw error
    }
  }

  /** Deletes the files, unless the table may hold them. */
  async discard(): Promise<void> {
    if (!this.#mayBeCommitted) for (const writer of this.#writers) await writer.abort()
  }
}
