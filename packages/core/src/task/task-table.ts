import { setImmediate as nextTurn } from 'node:timers/promises'
import { hasNeeds, mergeNeeds, needsOf } from '../codecs/preparer.ts'
import { asBuffer } from '../codecs/value-format.ts'
import type { Outbox } from '../commit/outbox.ts'
import type { AnyTable } from '../definitions/topic.ts'
import type { AddressedRecord, Destination } from '../produce/destination.ts'
import type { Encoded } from '../records/batch-writer.ts'
import { NO_HEADERS } from '../records/headers.ts'
import type { Keyspace, StoreBatch } from '../store/store.ts'
import { type Cache, type CacheEntry, entryBytes } from '../tables/cache.ts'
import { type Checkpoint, type CheckpointSlot, dueForRefresh } from '../tables/checkpoint.ts'
import type { TableFormat } from '../tables/table-format.ts'

const ENTRIES_PER_TURN = 4096
/** UTF-8 takes at most three bytes for each unit of a string's length. */
const MAX_BYTES_PER_UNIT = 3
const FRAMING_MARGIN_BYTES = 512

export interface TaskTableOptions {
  readonly definition: AnyTable
  readonly format: TableFormat
  readonly changelog: Destination
  readonly partition: number
  readonly keyspace: Keyspace
  readonly slot: CheckpointSlot
  readonly checkpoint: Checkpoint
  readonly cache: Cache
  readonly outbox: Outbox
  readonly everyUpdate: boolean
}

/** The changes of one commit, on their way from the cache to the store. */
export interface SealedTable {
  /** The changelog offset that the store will be at. The committer moves it. */
  offset: number
  needsWriting(caughtUpAt: number): boolean
  addTo(batch: StoreBatch, caughtUpAt: number): Promise<void>
  /** The store has the values, so the cache may let them go. */
  finish(): void
}

/** One partition of a group's table: committed values in the store, and newer ones pinned in the cache above it. */
export class TaskTable {
  readonly format: TableFormat
  readonly #options: TaskTableOptions
  readonly #cache: Cache
  readonly #outbox: Outbox
  #checkpoint: Checkpoint
  #needs: Checkpoint['needs']
  #dirty: CacheEntry[] = []

  constructor(options: TaskTableOptions) {
    this.format = options.format
    this.#options = options
    this.#cache = options.cache
    this.#outbox = options.outbox
    this.#checkpoint = options.checkpoint
    this.#needs = options.checkpoint.needs
  }

  get(id: string): string | undefined {
    const entry = this.#cache.get(id) ?? this.#cache.add(id, this.format.values.loadPacked(this.#options.keyspace, id))
    return entry.packed
  }

  /** Throws now what the changelog would refuse at the commit, when no handler could be blamed for it. */
  checkSize(id: string, packed: string | undefined): void {
    const bound = (id.length + (packed?.length ?? 0)) * MAX_BYTES_PER_UNIT + FRAMING_MARGIN_BYTES
    if (bound > this.#options.changelog.facts.maxBatchBytes) this.#changelogRecord(id, packed, 0)
  }

  set(id: string, packed: string | undefined, timestamp: number): void {
    const entry = this.#cache.get(id) ?? this.#cache.add(id, undefined)
    if (entry.dirty) this.#outbox.bytes -= entryBytes(entry)
    else {
      this.#cache.pin(entry)
      entry.dirty = true
      this.#dirty.push(entry)
    }
    entry.packed = packed
    entry.timestamp = timestamp
    this.#outbox.bytes += entryBytes(entry)
    if (this.#options.everyUpdate) this.#log(entry)
  }

  /** Adds one changelog record for each changed key to the outbox, and fixes the values that this commit stores. */
  seal(): SealedTable {
    const { changelog, everyUpdate, keyspace, slot } = this.#options
    const entries = this.#dirty
    this.#dirty = []
    const values = entries.map((entry) => {
      entry.dirty = false
      if (!everyUpdate) this.#log(entry)
      return entry.packed
    })
    let checkpoint = this.#checkpoint
    const sealed: SealedTable = {
      offset: checkpoint.offset,
      needsWriting: (caughtUpAt) =>
        entries.length > 0 || dueForRefresh(checkpoint, caughtUpAt, changelog.facts.tombstoneMs),
      addTo: async (batch, caughtUpAt) => {
        for (const [index, { id }] of entries.entries()) {
          const packed = values[index]
          if (packed === undefined) batch.delete(keyspace, id)
          else batch.put(keyspace, id, this.format.values.unpack(packed))
          if (index % ENTRIES_PER_TURN === ENTRIES_PER_TURN - 1) await nextTurn()
        }
        checkpoint = { ...checkpoint, offset: sealed.offset, caughtUpAt, needs: this.#needs }
        slot.put(batch, checkpoint)
      },
      finish: () => {
        this.#checkpoint = checkpoint
        for (const entry of entries) this.#cache.unpin(entry)
        this.#cache.enforceBudget()
      },
    }
    return sealed
  }

  close(): void {
    this.#cache.close()
  }

  #log({ id, packed, timestamp }: CacheEntry): void {
    const record = this.#changelogRecord(id, packed, timestamp)
    this.#outbox.add(record)
    const { definition } = this.#options
    if (hasNeeds(definition)) {
      this.#needs = mergeNeeds(this.#needs, needsOf(definition, toBuffer(record.key), toBuffer(record.value)))
    }
  }

  #changelogRecord(id: string, packed: string | undefined, timestamp: number): AddressedRecord {
    const { keys, values } = this.format
    const value = packed === undefined ? null : values.unpack(packed)
    return this.#options.changelog.encoded(keys.encodeId(id), value, NO_HEADERS, timestamp, this.#options.partition)
  }
}

function toBuffer(encoded: Encoded | null): Buffer | null {
  if (encoded === null) return null
  return typeof encoded === 'string' ? Buffer.from(encoded) : asBuffer(encoded)
}
