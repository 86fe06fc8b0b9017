import { createHash } from 'node:crypto'
import type { Keyspace, Store } from '#core'
import { type AddFile, logicalFileId, readDataFile, type Snapshot } from '#delta/internal'
import { sourcePartitionOf } from '../draft.ts'
import type { KeyIds } from './key-ids.ts'

const FORMAT = 1
const ROWS_PER_WRITE = 8192

/** A live data file whose keys are in the index. */
export interface IndexedFile {
  readonly add: AddFile
  readonly rows: number
}

export interface KeyPlace {
  readonly file: IndexedFile
  readonly row: number
  /** The key's source partition. Unknown for a key that the index first met in someone else's file. */
  readonly partition: number | undefined
}

const fileIds = new WeakMap<AddFile, string>()

function fileIdOf(file: AddFile): string {
  const id = fileIds.get(file) ?? createHash('sha256').update(logicalFileId(file)).digest('base64url').slice(0, 16)
  fileIds.set(file, id)
  return id
}

/**
 * Which file and row holds each key. It is a cache, filled only by reading committed files, and an entry counts only
 * while its file is live and listed as wholly read. So a crash, a move of the partition or someone else's compaction
 * can leave it incomplete, which `follow` mends, but not wrong.
 */
export class KeyIndex {
  /** Scratch space for a repair. */
  readonly scratch: Keyspace
  readonly store: Store
  readonly #keys: Keyspace
  readonly #listed: Keyspace
  readonly #about: Keyspace
  /** The row count of each listed file. */
  readonly #rows = new Map<string, number>()
  #live = new Map<string, IndexedFile>()

  private constructor(store: Store) {
    this.store = store
    this.scratch = store.keyspace('scratch')
    this.#keys = store.keyspace('keys')
    this.#listed = store.keyspace('files')
    this.#about = store.keyspace('about')
  }

  /** An index that was built for another `subject` is discarded. */
  static async open(openStore: () => Promise<Store>, subject: string): Promise<KeyIndex> {
    const stamp = `${FORMAT} ${subject}`
    let index = new KeyIndex(await openStore())
    try {
      const found = index.#about.getText('stamp')
      if (found !== undefined && found !== stamp) {
        await index.store.destroy()
        index = new KeyIndex(await openStore())
      }
      const batch = index.store.batch()
      batch.put(index.#about, 'stamp', stamp)
      await batch.write()
      for await (const page of index.#listed.scan()) for (const [id, rows] of page) index.#rows.set(id, Number(rows))
      return index
    } catch (error) {
      await index.store.close()
      throw error
    }
  }

  /** Makes the index answer for these partitions as of the snapshot, by reading the keys of the files it lacks. */
  async follow(snapshot: Snapshot, ids: KeyIds, partitions: readonly number[], signal: AbortSignal): Promise<void> {
    const files = new Map(snapshot.files().map((file) => [fileIdOf(file), file]))
    // First, so that a file that is restored later is read again: its entries are about to be overwritten.
    await this.#unlist([...this.#rows.keys()].filter((id) => !files.has(id)))
    const wanted = new Set(partitions)
    this.#live = new Map()
    for (const [id, add] of files) {
      const partition = sourcePartitionOf(add)
      let rows = this.#rows.get(id)
      if (partition === undefined || wanted.has(partition)) rows ??= await this.#read(snapshot, ids, add, signal)
      if (rows !== undefined) this.#live.set(id, { add, rows })
    }
  }

  files(): Iterable<IndexedFile> {
    return this.#live.values()
  }

  find(id: string): KeyPlace | undefined {
    return this.#placeOf(this.#keys.getText(id))
  }

  async *places(): AsyncGenerator<[id: string, place: KeyPlace][]> {
    for await (const page of this.#keys.scan()) {
      yield page.flatMap(([id, entry]): [string, KeyPlace][] => {
        const place = this.#placeOf(entry.toString())
        return place ? [[id, place]] : []
      })
    }
  }

  async learnPartitions(learnt: readonly (readonly [id: string, place: KeyPlace])[]): Promise<void> {
    const batch = this.store.batch()
    for (const [id, { file, row, partition }] of learnt) {
      batch.put(this.#keys, id, entryOf(fileIdOf(file.add), row, partition))
    }
    await batch.write()
  }

  /** Frees the entries of keys whose delete is committed. */
  async forget(ids: Iterable<string>): Promise<void> {
    const batch = this.store.batch()
    for (const id of ids) if (this.find(id) === undefined) batch.delete(this.#keys, id)
    await batch.write()
  }

  #placeOf(entry: string | undefined): KeyPlace | undefined {
    if (entry === undefined) return undefined
    const [fileId = '', row, partition] = entry.split(' ')
    const file = this.#live.get(fileId)
    return file && { file, row: Number(row), partition: partition ? Number(partition) : undefined }
  }

  async #unlist(fileIds: readonly string[]): Promise<void> {
    if (fileIds.length === 0) return
    const batch = this.store.batch()
    for (const id of fileIds) batch.delete(this.#listed, id)
    await batch.write()
    for (const id of fileIds) this.#rows.delete(id)
  }

  async #read(snapshot: Snapshot, ids: KeyIds, file: AddFile, signal: AbortSignal): Promise<number> {
    const fileId = fileIdOf(file)
    const tagged = sourcePartitionOf(file)
    let batch = this.store.batch()
    let count = 0
    for await (const { rows, positions } of readDataFile(snapshot, file, { columns: new Set(ids.indexes) })) {
      signal.throwIfAborted()
      for (const [at, row] of rows.entries()) {
        const id = ids.ofRow(row)
        // A key never changes its partition, so even an entry whose file is gone still knows it.
        const partition = tagged ?? this.#keys.getText(id)?.split(' ')[2]
        batch.put(this.#keys, id, entryOf(fileId, positions[at] as number, partition))
        if (++count % ROWS_PER_WRITE !== 0) continue
        await batch.write()
        batch = this.store.batch()
      }
    }
    batch.put(this.#listed, fileId, String(count))
    await batch.write()
    this.#rows.set(fileId, count)
    return count
  }
}

const entryOf = (fileId: string, row: number, partition: number | string = ''): string =>
  `${fileId} ${row} ${partition}`
