import { type RecordCursor, upTo } from '#core'
import { hasOutsideCause } from '../dead-letters/causes.ts'
import type { Draft } from '../draft.ts'
import type { SinkParts } from '../mode.ts'
import { eachRecord } from '../pace.ts'
import type { EditParts } from './edit.ts'
import type { KeyIds } from './key-ids.ts'
import type { KeyIndex } from './key-index.ts'
import type { KeyEntry } from './key-slots.ts'
import type { Place } from './places.ts'
import { walkTopic } from './topic-walk.ts'

/**
 * Finds the rows of a partition whose keys the topic no longer holds. They are all that a missed tombstone can leave
 * wrong: every other row is right, or has a newer record ahead. So the mirror is never emptied, nor goes back in time.
 */
export async function findDeletedKeys(
  parts: SinkParts,
  draft: Draft,
  { index, ids }: EditParts,
  partition: number,
  onDeleted: (id: string, slot: number, place: Place) => void,
): Promise<void> {
  let hasStrangers = false
  await eachRow(draft, index, (_id, { partition: known }) => {
    hasStrangers ||= known === undefined
  })
  await index.scratch.clear()
  // A row of unknown origin is deleted only if no partition has its key.
  for (const each of hasStrangers ? upTo(parts.host.partitions) : [partition]) {
    await noteLiveKeys(parts, draft, index, ids, each)
  }
  await eachRow(draft, index, (id, entry, place) => {
    if (entry.partition !== undefined && entry.partition !== partition) return
    const home = index.scratch.getText(id)
    if (home === undefined) onDeleted(id, entry.slot, place)
    else index.slots.assign(id, entry, Number(home))
  })
  await index.scratch.clear()
}

async function eachRow(draft: Draft, index: KeyIndex, visit: (id: string, entry: KeyEntry, place: Place) => void) {
  for await (const page of index.slots.pages()) {
    for (const [id, entry] of page) {
      const place = index.places.of(entry.slot)
      if (place) visit(id, entry, place)
    }
    await index.slots.save()
    await draft.pause()
  }
}

/** A key that ends in a tombstone counts as gone, because that tombstone may be compacted before the sink reads it. */
async function noteLiveKeys(parts: SinkParts, draft: Draft, index: KeyIndex, ids: KeyIds, partition: number) {
  for await (const fetched of walkTopic(parts, partition, draft.signal)) {
    const batch = index.store.batch()
    await eachRecord(fetched, draft, (cursor) => {
      const id = idOf(parts, ids, cursor)
      if (id === undefined) return
      if (cursor.valueLength < 0) batch.delete(index.scratch, id)
      else batch.put(index.scratch, id, String(partition))
    })
    await batch.write()
  }
}

/** With dead letters, a record with a bad key was set aside and has no row. */
function idOf({ spec }: SinkParts, ids: KeyIds, cursor: RecordCursor): string | undefined {
  try {
    return ids.ofRecord(cursor)
  } catch (error) {
    if (spec.deadLetters === undefined || hasOutsideCause(error)) throw error
    return undefined
  }
}
