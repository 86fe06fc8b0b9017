import { hasCode, type RecordCursor } from '#core'
import type { Snapshot } from '#delta/internal'
import type { Draft } from '../draft.ts'
import type { Mode, SinkParts } from '../mode.ts'
import { type Cut, eachRecord } from '../partition.ts'
import { KeyIds } from './key-ids.ts'
import { KeyIndex } from './key-index.ts'
import { findDeletedKeys } from './repair.ts'
import { MirrorFiles, Rewrite } from './rewrite.ts'

interface Latest {
  readonly partition: number
  offset: number
}

/** Keeps one row for each key: a changed key's old row is dropped, and its new one goes to a young file. */
export class Mirror implements Mode {
  readonly #parts: SinkParts
  #opened: { readonly subject: string; readonly index: KeyIndex } | undefined
  /** The keys that the last draft deletes. */
  #deleted: string[] = []

  constructor(parts: SinkParts) {
    this.#parts = parts
  }

  write(draft: Draft, cuts: readonly Cut[]): Promise<void> {
    const { snapshot, signal } = draft
    const { host, target, shaper } = this.#parts
    const partitions = cuts.map(({ owner }) => owner.partition)
    return this.#withIndex(snapshot, partitions, signal, async (index, ids) => {
      const winners = await this.#lastRecords(draft, cuts, ids)
      const encode = shaper.encoderFor(snapshot.definition)
      const rewrite = new Rewrite(draft, index, ids)
      this.#deleted = []
      for (const { records } of cuts) {
        const { partition } = records
        const young = new MirrorFiles(draft, partition)
        let growth = 0
        await eachRecord(records, draft, (cursor) => {
          const id = winners.get(partition)?.get(cursor.offset)
          if (id === undefined) return
          const place = index.find(id)
          if (place) {
            this.#checkPartition(cursor, place.partition ?? partition)
            rewrite.drop(id, place)
            growth--
          }
          if (cursor.valueLength < 0) {
            if (place) this.#deleted.push(id)
            return
          }
          const row = encode(cursor)
          if (ids.ofRow(row) !== id) throw shaper.blame(cursor, undefined, KEY_WOULD_CHANGE)
          young.write(row)
          growth++
        })
        young.end()
        target.marks.addRows(draft.transaction, snapshot, partition, growth)
      }
      await rewrite.apply(partitions, host.partitions)
    })
  }

  repair(draft: Draft, partition: number): Promise<boolean> {
    const { spec, host, target } = this.#parts
    const { snapshot, transaction, signal } = draft
    const startedAt = Date.now()
    return this.#withIndex(snapshot, [partition], signal, async (index, ids) => {
      const rewrite = new Rewrite(draft, index, ids)
      let rows = 0
      await findDeletedKeys(this.#parts, draft, index, ids, partition, (id, place) => {
        rewrite.drop(id, place)
        rows++
      })
      if (rows === 0) return false
      await rewrite.apply([partition], host.partitions)
      target.marks.addRows(transaction, snapshot, partition, -rows)
      target.marks.setCaughtUp(transaction, partition, startedAt)
      const reason = 'it was away for longer than the topic keeps tombstones'
      host.runtime.logger.warn(
        { sink: spec.name, partition, rows, reason },
        'The mirror drops keys that left its topic.',
      )
      host.runtime.announce('rebuild', { table: spec.source.name, group: spec.name, partitions: [partition], reason })
      return true
    })
  }

  /** Reads the new files' keys now, while the files still say which partition they are from. */
  committed(snapshot: Snapshot, partitions: readonly number[], signal: AbortSignal): Promise<void> {
    return this.#withIndex(snapshot, partitions, signal, (index) => index.forget(this.#deleted.splice(0)))
  }

  async close(): Promise<void> {
    const store = this.#opened?.index.store
    this.#opened = undefined
    await store?.close()
  }

  /** By partition and offset, the id of each record that is the last of its key. Only those need their values read. */
  async #lastRecords(draft: Draft, cuts: readonly Cut[], ids: KeyIds): Promise<Map<number, Map<number, string>>> {
    const latest = new Map<string, Latest>()
    for (const { records } of cuts) {
      await eachRecord(records, draft, (cursor) => {
        const id = ids.ofRecord(cursor)
        const earlier = latest.get(id)
        if (earlier) {
          this.#checkPartition(cursor, earlier.partition)
          earlier.offset = cursor.offset
        } else latest.set(id, { partition: records.partition, offset: cursor.offset })
      })
    }
    const winners = new Map(cuts.map(({ records }) => [records.partition, new Map<number, string>()]))
    for (const [id, { partition, offset }] of latest) winners.get(partition)?.set(offset, id)
    return winners
  }

  #checkPartition(cursor: RecordCursor, known: number): void {
    if (known === cursor.fetched.partition) return
    const problem = `its key is in partition ${known} too, so no record is the latest. Have all producers use one partitioner`
    throw this.#parts.shaper.blame(cursor, undefined, problem)
  }

  async #withIndex<T>(
    snapshot: Snapshot,
    partitions: readonly number[],
    signal: AbortSignal,
    use: (index: KeyIndex, ids: KeyIds) => Promise<T>,
  ): Promise<T> {
    const { spec, host, shaper } = this.#parts
    const ids = new KeyIds(snapshot.definition, shaper)
    const subject = `${snapshot.id} ${host.runtime.topic(spec.source.name).id} ${ids.format}`
    if (this.#opened?.subject !== subject) {
      await this.close()
      this.#opened = {
        subject,
        index: await KeyIndex.open(() => host.runtime.openStore(`sinks/${spec.name}`), subject),
      }
    }
    const { index } = this.#opened
    try {
      await index.follow(snapshot, ids, partitions, signal)
      return await use(index, ids)
    } catch (error) {
      if (hasCode(error, 'STORE_DAMAGED')) {
        this.#opened = undefined
        await index.store.destroy()
      }
      throw error
    }
  }
}

const KEY_WOULD_CHANGE =
  'its row would not have its key, because a key column is filled by the value, or is a partition column and empty'
