import { type RecordBatch, RecordCursor, type Store } from '#core'
import type { Snapshot } from '#delta/internal'
import type { Committer } from '../committer.ts'
import { withoutOffsets } from '../dead-letters/without.ts'
import type { SinkParts } from '../mode.ts'
import { eachRecord, paceOf } from '../pace.ts'
import type { Cut, SinkPartition } from '../partition.ts'
import { walkTopic } from './topic-walk.ts'

/**
 * Brings a partition's rows to the table's present version, by writing each key's last record up to the mirror's
 * offset again. So no row goes missing or back in time. The last commit notes the version, and one who is cut short
 * before it leaves the whole to be done again.
 */
export async function migrateRows(
  parts: SinkParts,
  committer: Committer,
  owner: SinkPartition,
  snapshot: Snapshot | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { spec, host, target } = parts
  const { partition, written = -1 } = owner
  if (written < 0 || !target.marks.isOutdated(snapshot, partition)) return
  const reason = "the table's version has risen"
  host.runtime.logger.info({ sink: spec.name, partition, reason }, 'The mirror writes its rows again.')
  host.runtime.announce('rebuild', { table: spec.source.name, group: spec.name, partitions: [partition], reason })

  const caughtUpAt = target.marks.caughtUpAt(snapshot, partition)
  let waiting = nothing()
  const commit = (rewrite: Cut['rewrite']) => {
    const { batches, count, bytes } = waiting
    waiting = nothing()
    const range = { offset: 0, nextOffset: written + 1, highWatermark: written + 1 }
    const records = { topic: owner.topic, partition, ...range, batches, bytes }
    return committer.rewrite(
      { owner, records, count, lastOffset: written, caughtUpAt, oldest: Infinity, rewrite },
      signal,
    )
  }
  const store = await host.runtime.openStore(`sinks/${spec.name}+migration-${partition}`)
  try {
    for await (const batch of lastRecords(parts, store, partition, written, signal)) {
      waiting.batches.push(batch)
      waiting.count += batch.count
      waiting.bytes += batch.records().length
      if (waiting.count >= spec.flushRows || waiting.bytes >= spec.flushBytes) await commit('part')
    }
  } finally {
    await store.destroy()
  }
  // After the store has gone: while the version is not noted, the next start finds that store and removes it.
  await commit('last')
}

const nothing = () => ({ batches: [] as RecordBatch[], count: 0, bytes: 0 })

/** Reads the partition twice: first to note each key's last offset on disk. */
async function* lastRecords(parts: SinkParts, store: Store, partition: number, last: number, signal: AbortSignal) {
  const offsets = store.keyspace('offsets')
  const pace = paceOf(signal)
  await offsets.clear()
  for await (const fetched of walkTopic(parts, partition, signal, last + 1)) {
    const batch = store.batch()
    await eachRecord(fetched, pace, (cursor) => {
      const id = cursor.offset > last ? undefined : idOf(parts, cursor)
      if (id !== undefined) batch.put(offsets, id, String(cursor.offset))
    })
    await batch.write()
  }
  for await (const fetched of walkTopic(parts, partition, signal, last + 1)) {
    for (const batch of fetched.batches) {
      const bytes = Buffer.from(batch.records())
      const { baseOffset, baseTimestamp, appendTime, count } = batch
      const copy = { baseOffset, baseTimestamp, appendTime, count, records: () => bytes }
      const outdated = new Set<number>()
      for (const cursor = new RecordCursor({ ...fetched, offset: 0, batches: [copy] }); cursor.next(); ) {
        const id = cursor.offset < fetched.offset ? undefined : idOf(parts, cursor)
        if (id === undefined || offsets.getText(id) !== String(cursor.offset)) outdated.add(cursor.offset)
      }
      if (outdated.size < count) yield withoutOffsets(fetched, copy, outdated)
    }
    await pace.pause()
  }
}

/** The mirror has passed the record, so one without a good key was a dead letter. */
function idOf({ shaper }: SinkParts, cursor: RecordCursor): string | undefined {
  try {
    return shaper.canonicalKey(cursor)
  } catch {
    return undefined
  }
}
