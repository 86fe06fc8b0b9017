import type { Keyspace } from '../store/store.ts'

export interface KeySource {
  readonly keyspace: Keyspace
  /** Those that were changed and are not in the keyspace yet. */
  unstoredIds(): string[]
}

const byBytes = (a: { bytes: Buffer }, b: { bytes: Buffer }) => Buffer.compare(a.bytes, b.bytes)

/** Up to `limit` ids after one, in the store's order. They include some that were just deleted. */
export async function nextKeys(table: KeySource, after: string | undefined, limit: number): Promise<string[]> {
  const from = after === undefined ? '' : `${after}\0`
  // First, so that an id which moves to the store meanwhile is found in one place or both.
  const ids = new Set(table.unstoredIds())
  let stored = 0
  for await (const page of table.keyspace.scan({ from })) {
    for (const [id] of page) ids.add(id)
    stored += page.length
    if (stored >= limit) break
  }
  const first = Buffer.from(from)
  return [...ids]
    .map((id) => ({ id, bytes: Buffer.from(id) }))
    .filter(({ bytes }) => bytes.compare(first) >= 0)
    .sort(byBytes)
    .slice(0, limit)
    .map(({ id }) => id)
}
