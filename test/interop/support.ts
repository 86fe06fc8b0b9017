import { expect } from 'vitest'
import { asAdmin } from '../../packages/kafka/test/support/other-client.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { entriesOf } from '../support/world.ts'

/** Not a power of two, so that a hash's sign and high bits matter. */
export const PARTITIONS = 6

/** Of every length modulo 4, with bytes past 127, and one whose FNV-1a is −2³¹. */
export const KEYS = [
  ...['a', 'abc', 'foobar', '100:48069', 'ключ', '074cpxe', '🔑'],
  ...Array.from({ length: 200 }, (_, n) => `${'é'.repeat(n % 3)}user-${n * 37}`),
]

/** `count` keys, some of them more often than others. */
export const someKeys = (count: number) =>
  Array.from({ length: count }, (_, n) => KEYS[(n < KEYS.length ? n : n * n) % KEYS.length])

export function tally(keys: string[]): Record<string, bigint> {
  const counts = {}
  for (const key of keys) counts[key] = (counts[key] ?? 0n) + 1n
  return counts
}

export const contentsOf = async (view) => Object.fromEntries(await entriesOf(view))

/** For what another program is still working towards. */
export const eventually = (probe) => expect.poll(probe, { timeout: 90_000, interval: 100 })

export const increment = (ctx) => ctx.setValue((ctx.value() ?? 0n) + 1n)

/** A group's committed offsets in a topic, and the topic's ends, each summed over its partitions. */
export function progressOf(groupId: string, topic: string) {
  const sum = (partitions) => partitions.reduce((total, { offset }) => total + Math.max(0, Number(offset)), 0)
  return asAdmin(brokers, async (admin) => {
    const [{ partitions }] = await admin.fetchOffsets({ groupId, topics: [topic] })
    return { committed: sum(partitions), end: sum(await admin.fetchTopicOffsets(topic)) }
  })
}

export async function emitAll(emitter, records) {
  await Promise.all(records.map(([key, value]) => emitter.emit(key, value)))
}
