import type { Store } from '@millrace/core'

export async function entriesOf(keyspace, range = undefined) {
  const entries = []
  for await (const page of keyspace.scan(range)) for (const [key, value] of page) entries.push([key, value.toString()])
  return entries
}

/** Writes one batch. An entry without a value is a delete. */
export function write(store: Store, keyspace, entries) {
  const batch = store.batch()
  for (const [key, value] of entries) {
    if (value === undefined) batch.delete(keyspace, key)
    else batch.put(keyspace, key, value)
  }
  return batch.write()
}
