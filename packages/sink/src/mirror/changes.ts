import { messageOf, type RecordCursor } from '#core'
import type { StoredRow } from '#delta/internal'
import type { Draft } from '../draft.ts'
import type { SinkParts } from '../mode.ts'
import { readsEveryRecord } from '../options/mirror.ts'
import { eachRecord } from '../pace.ts'
import type { Cut } from '../partition.ts'
import type { ScanRow } from '../rows/scanning.ts'
import { type Columns, columnsOf, type EncodeRow } from '../rows/shaper.ts'
import type { KeyIds } from './key-ids.ts'

/** A key's new row, or `null` to delete it. `undefined` for a record that leaves the key as it was. */
type Outcome = StoredRow | null | undefined

interface Change {
  readonly id: string
  readonly partition: number
  /** The record's place in its cut. */
  readonly index: number
  /** `undefined` while the value has not been read. */
  readonly outcome: Outcome
}

const KEY_WOULD_CHANGE =
  'its row would not have its key, because a key column is filled by the value, or is a partition column and empty'

/** Reduces a commit's records to one change for each key: that of its last record which is neither bad nor filtered. */
export class Changes {
  readonly #parts: SinkParts
  readonly #draft: Draft
  readonly #ids: KeyIds
  readonly #columns: Columns
  readonly #encode: EncodeRow
  readonly #scan: ScanRow | undefined
  readonly #byCut = new Map<Cut, (Change | undefined)[]>()

  private constructor(parts: SinkParts, draft: Draft, ids: KeyIds) {
    const { definition } = draft.snapshot
    this.#parts = parts
    this.#draft = draft
    this.#ids = ids
    this.#columns = columnsOf(definition.schema)
    this.#encode = parts.shaper.rowEncoderFor(definition)
    this.#scan = parts.spec.deleteWhen ? undefined : parts.shaper.rowScannerFor(definition)
  }

  static async of(parts: SinkParts, draft: Draft, ids: KeyIds, cuts: readonly Cut[]): Promise<Changes> {
    const changes = new Changes(parts, draft, ids)
    const latest = new Map<string, Change>()
    for (const cut of cuts) await changes.#gather(cut, latest)
    return changes
  }

  idsIn(cut: Cut): string[] {
    return (this.#byCut.get(cut) ?? []).flatMap((change) => change?.id ?? [])
  }

  /** In the order of the records. */
  each(cut: Cut, apply: (id: string, row: StoredRow | null, cursor: RecordCursor) => void): Promise<void> {
    const changes = this.#byCut.get(cut) ?? []
    let index = 0
    return eachRecord(cut.records, this.#draft, (cursor) => {
      const change = changes[index++]
      if (change === undefined) return
      const outcome = change.outcome === undefined ? this.#readLate(change.id, cursor) : change.outcome
      if (outcome !== undefined) apply(change.id, outcome, cursor)
    })
  }

  /** Never a dead letter: whether an instance notices it depends on which partitions it has had. */
  requirePartition(cursor: RecordCursor, known: number): void {
    if (known === cursor.fetched.partition) return
    const problem = `its key is in partition ${known} too, so no record is the latest. Have all producers use one partitioner`
    throw this.#parts.shaper.blame(cursor, undefined, problem)
  }

  #gather(cut: Cut, latest: Map<string, Change>): Promise<void> {
    const changes: (Change | undefined)[] = []
    const readsAll = readsEveryRecord(this.#parts.spec)
    this.#byCut.set(cut, changes)
    return eachRecord(cut.records, this.#draft, (cursor) => {
      const change = this.#changeOf(cursor, changes.length, readsAll)
      changes.push(change)
      if (change === undefined) return
      const earlier = latest.get(change.id)
      if (earlier) {
        this.requirePartition(cursor, earlier.partition)
        changes[earlier.index] = undefined
      }
      latest.set(change.id, change)
    })
  }

  #changeOf(cursor: RecordCursor, index: number, readsValue: boolean): Change | undefined {
    try {
      const id = this.#ids.ofRecord(cursor)
      const outcome = readsValue ? this.#read(id, cursor) : undefined
      return readsValue && outcome === undefined
        ? undefined
        : { id, partition: cursor.fetched.partition, index, outcome }
    } catch (error) {
      return this.#reject(cursor, error)
    }
  }

  #readLate(id: string, cursor: RecordCursor): Outcome {
    try {
      return this.#read(id, cursor)
    } catch (error) {
      return this.#reject(cursor, error)
    }
  }

  #reject(cursor: RecordCursor, error: unknown): undefined {
    this.#draft.reject(cursor, this.#parts.shaper.blame(cursor, error, messageOf(error)))
  }

  #read(id: string, cursor: RecordCursor): Outcome {
    if (cursor.valueLength < 0) return null
    const scanned = this.#scan?.(cursor)
    if (scanned && this.#ids.ofRow(scanned) === id) return scanned
    const { spec, shaper } = this.#parts
    const rows = shaper.rows(cursor, this.#columns)
    if (rows.length > 1) {
      throw new Error(`the transform gave ${rows.length} rows, and a mirror has one for each key. Use mode: 'append'`)
    }
    const [shaped] = rows
    if (shaped === undefined) return undefined
    if (spec.deleteWhen?.(shaped)) return null
    const row = this.#encode(shaped, cursor)
    if (this.#ids.ofRow(row) !== id) throw new Error(KEY_WOULD_CHANGE)
    return row
  }
}
