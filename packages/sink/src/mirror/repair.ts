import { at, needsOfFetched, upTo } from '#core'
import type { Draft } from '../draft.ts'
import type { SinkParts } from '../mode.ts'
import { eachRecord } from '../partition.ts'
import type { KeyIds } from './key-ids.ts'
import type { KeyIndex, KeyPlace } from './key-index.ts'

const FETCH_BYTES = 1024 * 1024

/**
 * Finds the rows of a partition whose keys the topic no longer holds. They are all that a missed tombstone can leave
 * wrong: every other row is right, or has a newer record ahead. So the mirror is never emptied, nor goes back in time.
 */
export async function findDeletedKeys(
  parts: SinkParts,
  draft: Draft,
  index: KeyIndex,
  ids: KeyIds,
  partition: number,
  onDeleted: (id: string, place: KeyPlace) => void,
): Promise<void> {
  let hasStrangers = false
  for await (const page of index.places()) hasStrangers ||= page.some(([, place]) => place.partition === undefined)
  await index.scratch.clear()
  // A row of unknown origin is deleted only if no partition has its key.
  for (const each of hasStrangers ? upTo(parts.host.partitions) : [partition]) {
    await noteLiveKeys(parts, draft, index, ids, each)
  }
  for await (const page of index.places()) {
    const learnt: [string, KeyPlace][] = []
    for (const [id, place] of page) {
      if (place.partition !== undefined && place.partition !== partition) continue
      const home = index.scratch.getText(id)
      if (home === undefined) onDeleted(id, place)
      else if (place.partition === undefined) learnt.push([id, { ...place, partition: Number(home) }])
    }
    if (learnt.length > 0) await index.learnPartitions(learnt)
    await draft.pause()
  }
  await index.scratch.clear()
}

/** A key that ends in a tombstone counts as gone, because that tombstone may be compacted before the sink reads it. */
async function noteLiveKeys(parts: SinkParts, draft: Draft, index: KeyIndex, ids: KeyIds, partition: number) {
  const { source } = parts.spec
  const { runtime } = parts.host
  const { log, preparer } = runtime
  const { signal } = draft
  const place = { topic: source.name, partition, topicId: runtime.topic(source.name).id }
  const end = at(await log.highWatermarks([place], signal), 0)
  const reader = log.reader({ maxBytes: FETCH_BYTES })
  try {
    for (let offset = at(await log.startOffsets([place], signal), 0); offset < end; ) {
      const fetched = await reader.fetch({ ...place, offset }, signal)
      await preparer.meet(source, needsOfFetched(source, fetched), signal)
      const batch = index.store.batch()
      await eachRecord(fetched, draft, (cursor) => {
        if (cursor.valueLength < 0) batch.delete(index.scratch, ids.ofRecord(cursor))
        else batch.put(index.scratch, ids.ofRecord(cursor), String(partition))
      })
      await batch.write()
      offset = fetched.nextOffset
    }
  } finally {
    await reader.close()
  }
}
