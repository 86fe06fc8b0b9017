import { crc32 } from 'node:zlib'
import fc from 'fast-check'
import { Partitioners } from 'kafkajs'
import { expect, test } from 'vitest'
import { builtInPartitioners } from '../src/definitions/partitioners.ts'

/** Amid other bytes, as a key stands in a batch. */
function place(name, key, partitions) {
  const bytes = Buffer.concat([Buffer.from('<<'), Buffer.from(key), Buffer.from('>>')])
  return builtInPartitioners[name](bytes, 2, bytes.length - 2, partitions)
}

// As librdkafka placed them in 12 partitions.
test.each([
  ['a', 4, 0, 3],
  ['abc', 3, 11, 6],
  ['foobar', 6, 0, 5],
  ['100:48069', 9, 3, 6],
  ['ключ', 8, 11, 6],
  ['074cpxe', 5, 8, 7],
])('%s goes where other clients put it', (key, ...expected) => {
  expect(['murmur2', 'fnv1a', 'crc32'].map((name) => place(name, key, 12))).toEqual(expected)
})

test("murmur2 agrees with kafkajs's Java-compatible partitioner", () => {
  const theirs = Partitioners.DefaultPartitioner()
  const property = fc.property(fc.uint8Array({ maxLength: 40 }), fc.integer({ min: 1, max: 100 }), (key, count) => {
    const partitionMetadata = Array.from({ length: count }, (_, partitionId) => ({ partitionId, leader: 1 }))
    expect(place('murmur2', key, count)).toBe(
      theirs({ topic: 't', partitionMetadata, message: { key: Buffer.from(key) } }),
    )
  })
  fc.assert(property, { seed: 1, numRuns: 1000 })
})

test("crc32 agrees with zlib's", () => {
  const property = fc.property(fc.uint8Array({ maxLength: 40 }), fc.integer({ min: 1, max: 100 }), (key, count) => {
    expect(place('crc32', key, count)).toBe(crc32(key) % count)
  })
  fc.assert(property, { seed: 1, numRuns: 1000 })
})
