import { randomUUID } from 'node:crypto'
import { DeltaError, damaged, requireCount } from '../errors.ts'
import type { AddFile, PartitionValues } from '../log/actions.ts'
import type { TableDefinition } from '../log/definition.ts'
import { NAN_AWARE_TAG } from '../log/file-stats.ts'
import { partitionFolder, partitionValuesOf } from '../log/partitions.ts'
import { encodePath, storagePath } from '../log/paths.ts'
import { properties } from '../log/properties.ts'
import { requireWritable } from '../log/protocol.ts'
import { statsJson, statsSchema } from '../log/stats-writer.ts'
import { FileEncoder } from '../parquet/file-encoder.ts'
import { ParquetFile } from '../parquet/file-reader.ts'
import { type Layout, layoutOf } from '../parquet/layout.ts'
import { canThin, thinnedGroups } from '../parquet/thinning.ts'
import { field, isFloating, type StructField, struct } from '../schema/types.ts'
import type { Storage, Upload } from '../storage/storage.ts'
import { identityOf, type Row, type Stored, type StoredRow } from '../values/stored.ts'
import { RowEncoder } from './row-encoder.ts'
import { UploadQueue } from './upload-queue.ts'

export interface WriterOptions {
  /** A file ends near this size. The default is the table's `delta.targetFileSize`, or 128 MiB. */
  targetFileBytes?: number
  /** Past this much buffered data over all partitions, the largest files are ended. The default is 128 MiB. */
  maxBufferedBytes?: number
  /** False for rows that are only moved, as in compaction. */
  dataChange?: boolean
  /** Put on every `add` action. */
  tags?: Record<string, string>
  /** Writes change files, whose stored rows end with one more value: the change type. */
  changeFiles?: boolean
}

/** Where a row went: the `path` of its `add` action, and its index in that file. */
interface RowPosition {
  path: string
  row: number
}

interface OpenFile {
  key: Stored
  uri: string
  partitionValues: PartitionValues
  encoder: FileEncoder
  upload: Upload
}

const ROW_GROUP_BYTES = 32 * 2 ** 20
/** About what an empty column builder takes, which counts when thousands of partitions are open. */
const BUILDER_BYTES = 1500

/**
 * Writes rows to data files, one open file for each partition, and gives the `add` actions for a transaction. Rows keep
 * their order within a file. Writing is synchronous, with uploads in the background: await `drain` when `needsDrain`.
 */
export class DataWriter {
  readonly #storage: Storage
  readonly #definition: TableDefinition
  readonly #options: WriterOptions
  readonly #rows: RowEncoder
  readonly #layout: Layout
  readonly #partitionNames: string[]
  readonly #targetBytes: number
  readonly #open = new Map<Stored, OpenFile>()
  readonly #started: Upload[] = []
  readonly #written: AddFile[] = []
  readonly #uploads = new UploadQueue()
  #bufferedBytes = 0
  #ended = false
  #rowCount = 0

  /** `table` is usually a snapshot. */
  constructor(table: { storage: Storage; definition: TableDefinition }, options: WriterOptions = {}) {
    const { storage, definition } = table
    requireWritable(definition.protocol, storage.location)
    requireCount('targetFileBytes', options.targetFileBytes, 1)
    const { fields } = definition.physicalSchema
    this.#storage = storage
    this.#definition = definition
    this.#options = options
    this.#rows = RowEncoder.of(definition)
    this.#partitionNames = definition.partitionIndexes.map((index) => (fields[index] as StructField).name)
    const columns = options.changeFiles ? [...fields, field('_change_type', 'string')] : fields
    this.#layout = layoutOf(struct(columns), new Set(this.#partitionNames))
    this.#targetBytes = options.targetFileBytes ?? properties.targetFileSize(definition.configuration)
  }

  get rowCount(): number {
    return this.#rowCount
  }

  get needsDrain(): boolean {
    return this.#uploads.backedUp
  }

  /** A row that throws INVALID_ROW leaves no trace, and the writer can go on. */
  write(row: Row): RowPosition {
    return this.writeStored(this.#rows.encode(row))
  }

  /** For a row that a `RowEncoder`, a `RowScanner` or `readDataFile` gave for the same definition. */
  writeStored(row: StoredRow): RowPosition {
    if (this.#ended) throw new DeltaError('INVALID_ARGUMENT', 'This writer has been finished or aborted.')
    const key = this.#partitionKey(row)
    const file = this.#open.get(key) ?? this.#start(key, partitionValuesOf(this.#definition, row))
    const { encoder } = file
    const position = { path: file.uri, row: encoder.rows }
    const before = encoder.bufferedBytes
    encoder.add(row)
    const buffered = encoder.bufferedBytes
    this.#rowCount++
    this.#bufferedBytes += buffered - before
    if (encoder.size + buffered >= this.#targetBytes) this.#end(file)
    else if (buffered >= ROW_GROUP_BYTES) this.#send(file, false)
    if (this.#bufferedBytes > (this.#options.maxBufferedBytes ?? 128 * 2 ** 20)) this.#shed()
    return position
  }

  /**
   * Copies one of the table's files without the rows at some ascending positions, which are not all of them, several
   * times as fast as reading and writing its rows. Gives the copy's path, or `undefined` for a file that needs that.
   */
  async writeWithout(source: AddFile, dropped: Uint32Array): Promise<string | undefined> {
    if (source.deletionVector) return undefined
    const path = storagePath(this.#storage, source.path)
    const parquet = await ParquetFile.open(this.#storage, path)
    if (!canThin(parquet, this.#layout)) return undefined
    const file = this.#start([], source.partitionValues)
    try {
      for await (const group of thinnedGroups(parquet, this.#layout, dropped)) {
        const bytes = Buffer.concat(file.encoder.attachRowGroup(group))
        this.#rowCount += group.rows
        this.#uploads.push(file.upload, bytes, false)
      }
    } catch (error) {
      throw damaged(this.#storage.describe(path), error)
    }
    this.#end(file)
    return file.uri
  }

  /** Ends the open files, so that later rows go to new ones. */
  endFiles(): void {
    for (const file of this.#open.values()) this.#end(file)
  }

  /** Ends one open file. False if there was none. */
  endFile(): boolean {
    const [file] = this.#open.values()
    if (file) this.#end(file)
    return file !== undefined
  }

  drain(): Promise<void> {
    return this.#uploads.drain()
  }

  /** Resolves once every file is durable. */
  async finish(): Promise<AddFile[]> {
    this.endFiles()
    this.#ended = true
    await this.drain()
    return this.#written
  }

  /** Deletes what was written, as far as it can. Never call it for files that may have been committed. */
  async abort(): Promise<void> {
    this.#ended = true
    this.#open.clear()
    await this.#uploads.cancel()
    for (const upload of this.#started.splice(0)) await upload.abort().catch(() => {})
  }

  #partitionKey(row: StoredRow): Stored {
    const indexes = this.#definition.partitionIndexes
    if (indexes.length === 0) return null
    const first = row[indexes[0] as number] as Stored
    if (indexes.length === 1 && first !== 0 && !(first instanceof Uint8Array)) return first
    return indexes.map((index) => (Object.is(row[index], -0) ? '-0' : identityOf(row[index] as Stored))).join()
  }

  #start(key: Stored, partitionValues: PartitionValues): OpenFile {
    const folder = partitionFolder(partitionValues, this.#partitionNames)
    const name = `${randomUUID()}.snappy.parquet`
    const path = this.#options.changeFiles ? `_change_data/${folder}cdc-${name}` : `${folder}part-${name}`
    const upload = this.#storage.upload(path)
    const file = { key, uri: encodePath(path), partitionValues, encoder: new FileEncoder(this.#layout), upload }
    this.#open.set(key, file)
    this.#started.push(upload)
    this.#bufferedBytes += this.#layout.leaves.length * BUILDER_BYTES
    return file
  }

  #send({ encoder, upload }: OpenFile, last: boolean): void {
    const buffered = encoder.bufferedBytes
    const bytes = last ? encoder.finish() : encoder.endRowGroup()
    this.#bufferedBytes -= buffered
    this.#uploads.push(upload, bytes, last)
  }

  #end(file: OpenFile): void {
    const { encoder, partitionValues } = file
    const { dataChange = true, changeFiles } = this.#options
    const hasFloats = this.#layout.leaves.some(({ type }) => isFloating(type))
    const tags = hasFloats ? { ...this.#options.tags, [NAN_AWARE_TAG]: 'true' } : this.#options.tags
    this.#send(file, true)
    this.#open.delete(file.key)
    this.#bufferedBytes -= this.#layout.leaves.length * BUILDER_BYTES
    const stats = changeFiles
      ? undefined
      : statsJson(statsSchema(this.#definition), this.#layout.leaves, encoder.summaries, encoder.rows)
    this.#written.push({
      path: file.uri,
      partitionValues,
      size: encoder.size,
      modificationTime: Date.now(),
      dataChange,
      stats,
      tags,
    })
  }

  /** Ends files, largest first, until half of the memory is free. */
  #shed(): void {
    const goal = this.#bufferedBytes / 2
    for (const file of [...this.#open.values()].sort((a, b) => b.encoder.bufferedBytes - a.encoder.bufferedBytes)) {
      if (this.#bufferedBytes > goal) this.#end(file)
    }
  }
}
