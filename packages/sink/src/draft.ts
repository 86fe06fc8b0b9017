import { setImmediate as nextTurn } from 'node:timers/promises'
import type { RecordCursor } from '#core'
import { DataWriter, type Snapshot, type Transaction, type WriterOptions } from '#delta/internal'
import type { Rejects } from './dead-letters/rejects.ts'
import { isLostRace } from './errors.ts'
import { tagsFor } from './file-tags.ts'
import { MS_PER_PAUSE, type Pace } from './pace.ts'

interface Abortable {
  abort(): Promise<void>
}

/** One attempt at a commit, and the files written for it. */
export class Draft implements Pace {
  readonly snapshot: Snapshot
  readonly transaction: Transaction
  readonly signal: AbortSignal
  readonly counts = { rowsWritten: 0, filesWritten: 0 }
  readonly fileSizes: number[] = []
  readonly times = { writeMs: 0, commitMs: 0 }
  readonly #began = performance.now()
  readonly #rejects: Rejects | undefined
  readonly #writers: DataWriter[] = []
  readonly #changeWriters = new Set<DataWriter>()
  readonly #owned: Abortable[] = []
  #mayBeCommitted = false

  constructor(snapshot: Snapshot, transaction: Transaction, signal: AbortSignal, rejects?: Rejects) {
    this.#rejects = rejects
    this.snapshot = snapshot
    this.transaction = transaction
    this.signal = signal
  }

  writer(partition: number | undefined, options: WriterOptions = {}): DataWriter {
    const writer = new DataWriter(this.snapshot, { ...options, tags: tagsFor(partition) })
    this.#writers.push(writer)
    if (options.changeFiles) this.#changeWriters.add(writer)
    return this.own(writer)
  }

  /** Has `discard` abort it too. */
  own<T extends Abortable>(files: T): T {
    this.#owned.push(files)
    return files
  }

  /** Keeps a bad record as a dead letter, or throws. Whatever it throws must end the draft. */
  reject(cursor: RecordCursor, error: unknown): void {
    if (this.#rejects === undefined) throw error
    this.#rejects.add(cursor, error)
  }

  async pause(): Promise<void> {
    await nextTurn()
    for (const writer of this.#writers) if (writer.needsDrain) await writer.drain()
    this.signal.throwIfAborted()
  }

  /** With pauses, because a writer may have thousands open. */
  async endFiles(writer: DataWriter): Promise<void> {
    for (let due = performance.now() + MS_PER_PAUSE; writer.endFile(); ) {
      if (performance.now() < due) continue
      await this.pause()
      due = performance.now() + MS_PER_PAUSE
    }
  }

  async finishFiles(): Promise<void> {
    for (const writer of this.#writers) {
      await this.endFiles(writer)
      const files = await writer.finish()
      if (this.#changeWriters.has(writer)) {
        this.transaction.addChangeFiles(files)
        continue
      }
      this.transaction.add(files)
      for (const { size } of files) this.fileSizes.push(size)
      this.counts.filesWritten += files.length
      this.counts.rowsWritten += writer.rowCount
    }
  }

  async commit(parameters: Record<string, unknown>): Promise<Snapshot> {
    this.signal.throwIfAborted()
    this.#mayBeCommitted = true
    const metrics = { numOutputRows: this.counts.rowsWritten, numAddedFiles: this.counts.filesWritten }
    const written = performance.now()
    try {
      const committed = await this.transaction.commit({
        operation: 'STREAMING UPDATE',
        parameters,
        metrics,
        maintain: false,
      })
      Object.assign(this.times, { writeMs: written - this.#began, commitMs: performance.now() - written })
      return committed
    } catch (error) {
      this.#mayBeCommitted = !isLostRace(error)
      throw error
    }
  }

  /** Deletes the files, unless the table may hold them. */
  async discard(): Promise<void> {
    if (!this.#mayBeCommitted) for (const files of this.#owned) await files.abort()
  }
}
