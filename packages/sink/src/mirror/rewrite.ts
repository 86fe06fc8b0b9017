import { MillraceError } from '#core'
import { type DataWriter, readDataFile, type StoredRow } from '#delta/internal'
import { type Draft, sourcePartitionOf } from '../draft.ts'
import type { KeyIds } from './key-ids.ts'
import type { IndexedFile, KeyIndex, KeyPlace } from './key-index.ts'
import { MAX_FILE_BYTES, MAX_FILE_ROWS, planRewrites } from './layout.ts'

const SPLIT_BUFFER_BYTES = 64 * 1024 * 1024

/** Writes one source partition's rows to files of a mirror's size. */
export class MirrorFiles {
  readonly #writer: DataWriter

  constructor(draft: Draft, partition: number | undefined, maxBufferedBytes?: number) {
    this.#writer = draft.writer(partition, { targetFileBytes: MAX_FILE_BYTES, maxBufferedBytes })
  }

  write(row: StoredRow): void {
    this.#writer.writeStored(row)
    if (this.#writer.rowCount % MAX_FILE_ROWS === 0) this.end()
  }

  end(): void {
    this.#writer.endFiles()
  }
}

/** Takes rows out of a mirror by writing their files again without them. */
export class Rewrite {
  readonly #draft: Draft
  readonly #index: KeyIndex
  readonly #ids: KeyIds
  /** By file and row, the id that the index expects there. */
  readonly #leaving = new Map<IndexedFile, Map<number, string>>()

  constructor(draft: Draft, index: KeyIndex, ids: KeyIds) {
    this.#draft = draft
    this.#index = index
    this.#ids = ids
  }

  drop(id: string, { file, row }: KeyPlace): void {
    const rows = this.#leaving.get(file) ?? new Map<number, string>()
    this.#leaving.set(file, rows.set(row, id))
  }

  /** Also merges the small files of `partitions`, which must include those of all dropped rows. */
  async apply(partitions: readonly number[], partitionCount: number): Promise<void> {
    const leaving = (file: IndexedFile) => this.#leaving.get(file)?.size ?? 0
    for (const partition of partitions) {
      for (const group of planRewrites(this.#index.files(), partition, leaving)) {
        const output = new MirrorFiles(this.#draft, partition)
        for (const file of group) await this.#move(file, (row) => output.write(row))
        output.end()
      }
    }
    await this.#splitMixedFiles(partitionCount)
  }

  /**
   * Someone else's compaction has mixed partitions in these. Each row goes back to a file of its own partition where
   * the index knows it, so that instances soon stop competing for one file. The rest stay mixed.
   */
  async #splitMixedFiles(partitionCount: number): Promise<void> {
    const outputs = new Map<number | undefined, MirrorFiles>()
    const route = (row: StoredRow) => {
      const partition = this.#index.find(this.#ids.ofRow(row))?.partition
      const room = partition === undefined ? SPLIT_BUFFER_BYTES : SPLIT_BUFFER_BYTES / partitionCount
      const output = outputs.get(partition) ?? new MirrorFiles(this.#draft, partition, room)
      outputs.set(partition, output)
      output.write(row)
    }
    for (const file of this.#leaving.keys())
      if (sourcePartitionOf(file.add) === undefined) await this.#move(file, route)
  }

  async #move(file: IndexedFile, keep: (row: StoredRow) => void): Promise<void> {
    const leaving = this.#leaving.get(file)
    this.#draft.transaction.remove([file.add])
    // The usual end of a young file, which need not even be read.
    if (leaving?.size === file.rows) return
    let dropped = 0
    for await (const { rows, positions } of readDataFile(this.#draft.snapshot, file.add)) {
      for (const [at, row] of rows.entries()) {
        if (leaving?.has(positions[at] as number) && leaving.get(positions[at] as number) === this.#ids.ofRow(row))
          dropped++
        else keep(row)
      }
      await this.#draft.pause()
    }
    if (dropped === (leaving?.size ?? 0)) return
    throw new MillraceError('STORE_DAMAGED', `The mirror's local index does not match ${file.add.path}.`)
  }
}
