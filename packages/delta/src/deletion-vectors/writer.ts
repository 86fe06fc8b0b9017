import { randomUUID } from 'node:crypto'
import { crc32 } from 'node:zlib'
import { DeltaError } from '../errors.ts'
import type { AddFile } from '../log/actions.ts'
import type { TableDefinition } from '../log/definition.ts'
import { FileStats } from '../log/file-stats.ts'
import { storagePath } from '../log/paths.ts'
import { ParquetFile } from '../parquet/file-reader.ts'
import type { Storage } from '../storage/storage.ts'
import { encodeBitmap } from './bitmap.ts'
import { readDeletionVector, vectorFileName } from './store.ts'
import { encodeZ85 } from './z85.ts'

const FORMAT_VERSION = 1

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4)
  bytes.writeUInt32BE(value)
  return bytes
}

export interface MarkedFile {
  readonly add: AddFile
  /** Deleted ones included. */
  readonly rows: number
  /** The bytes of its deletion vector, if `extend` made it. */
  readonly vector?: Buffer | undefined
}

/** Writes the deletion vectors of one commit, all into one file. */
export class DeletionVectorWriter {
  readonly #storage: Storage
  readonly #uuid = randomUUID()
  readonly #parts: Buffer[] = [Buffer.of(FORMAT_VERSION)]
  #size = 1

  constructor({ storage, definition }: { storage: Storage; definition: TableDefinition }) {
    if (!definition.deletionVectors) {
      throw new DeltaError(
        'INVALID_ARGUMENT',
        `The table at ${storage.location} does not have delta.enableDeletionVectors set to true.`,
      )
    }
    this.#storage = storage
  }

  /**
   * Marks more rows of a live file as deleted, once for each file. The transaction removes `file` and adds the result,
   * which is undefined when no row is left.
   */
  async deleteRows(file: AddFile, positions: Iterable<number>): Promise<AddFile | undefined> {
    const stats = new FileStats(file)
    const rows = stats.rows ?? (await ParquetFile.open(this.#storage, storagePath(this.#storage, file.path))).rowCount
    return (await this.extend({ add: file, rows }, Uint32Array.from(positions)))?.add
  }

  /** The same, for a caller that changes a file again and again, and keeps the result for the next time. */
  async extend({ add: file, rows, vector }: MarkedFile, added: Uint32Array): Promise<MarkedFile | undefined> {
    if (added.some((position) => position >= rows))
      throw new DeltaError('INVALID_ARGUMENT', `${file.path} has only ${rows} rows.`)
    const positions = vector ? [added] : [await readDeletionVector(this.#storage, file), added]
    const { bytes, cardinality } = await encodeBitmap(positions, vector)
    if (cardinality === rows) return undefined
    const pathOrInlineDv = encodeZ85(Buffer.from(this.#uuid.replaceAll('-', ''), 'hex'))
    const deletionVector = {
      storageType: 'u',
      pathOrInlineDv,
      offset: this.#size,
      sizeInBytes: bytes.length,
      cardinality,
    }
    this.#parts.push(uint32(bytes.length), bytes, uint32(crc32(bytes)))
    this.#size += bytes.length + 8
    const stats =
      vector && file.stats?.includes('"tightBounds":false') ? file.stats : new FileStats(file).loosened(rows)
    return { add: { ...file, dataChange: true, stats, deletionVector }, rows, vector: bytes }
  }

  /** Resolves once the vectors are durable. */
  async finish(): Promise<void> {
    if (this.#size > 1) await this.#storage.upload(vectorFileName(this.#uuid)).finish(Buffer.concat(this.#parts))
  }

  /** Deletes what was written, as far as it can. Never call it for vectors that may have been committed. */
  async abort(): Promise<void> {
    if (this.#size > 1) await this.#storage.delete([vectorFileName(this.#uuid)]).catch(() => {})
  }
}
