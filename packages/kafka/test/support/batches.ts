import { BatchWriter, decodeHeaderEntries, encodedLength, encodeHeaders, RecordCursor } from '@millrace/core'
import { crc32c } from '@node-rs/crc32'
import fc from 'fast-check'
import { decodeBatches } from '../../src/batch/decode.ts'
import { encodeBatch } from '../../src/batch/encode.ts'
import * as at from '../../src/batch/layout.ts'

// Records are kept in the judge's form, with bytes in base64.

export const PLACE = { topic: 'orders', partition: 3 }
export const STAMP = { producerId: 7n, epoch: 0, sequence: 0, transactional: false }
export const SEED = Number(process.env.SEED ?? 20_261)

const fromBase64 = (text) => (text === null ? null : Buffer.from(text, 'base64'))
const toBase64 = (bytes) => bytes?.toString('base64') ?? null

const smallBytes = fc.uint8Array({ maxLength: 200 }).map((bytes) => Buffer.from(bytes))
/** Compressible, and long enough to span the blocks of every compression. */
const longBytes = fc
  .tuple(fc.uint8Array({ minLength: 1, maxLength: 300 }), fc.integer({ min: 60, max: 150_000 }))
  .map(([pattern, length]) => Buffer.alloc(length, pattern))
const field = (bytes) => fc.option(bytes).map(toBase64)

const recordsOf = (value) =>
  fc.array(
    fc.record(
      {
        timestamp: fc.oneof(fc.integer({ min: 0, max: 2 ** 52 }), fc.integer({ min: 1.7e12, max: 1.7e12 + 999 })),
        key: field(smallBytes),
        value: field(value),
        headers: fc.array(fc.tuple(fc.string({ unit: 'grapheme' }), field(smallBytes)), { maxLength: 3 }),
      },
      { noNullPrototype: true },
    ),
    { minLength: 1, maxLength: 80, size: 'max' },
  )

export const anyRecords = recordsOf(
  fc.oneof({ arbitrary: smallBytes, weight: 30 }, { arbitrary: longBytes, weight: 1 }),
)
export const smallRecords = recordsOf(smallBytes.map((bytes) => Buffer.concat([bytes, bytes, bytes])))

export const textRecord = (value) => ({ timestamp: 1, key: null, value: toBase64(Buffer.from(value)), headers: [] })

export function outgoing(records) {
  const writer = new BatchWriter()
  for (const record of records) {
    const [key, value] = [fromBase64(record.key), fromBase64(record.value)]
    const headers = encodeHeaders(record.headers.map(([name, bytes]) => [name, fromBase64(bytes)]))
    writer.append({ ...record, key, value, headers, keyLength: encodedLength(key), valueLength: encodedLength(value) })
  }
  return writer.finish(PLACE)
}

export async function encode(records, compression = 'none', stamp = STAMP) {
  return Buffer.concat(await encodeBatch(outgoing(records), compression, stamp))
}

/** Everything that a task would read from these fetched bytes. */
export async function decode(bytes, offset = 0, aborted = []) {
  const position = { ...PLACE, offset }
  const { batches, nextOffset } = await decodeBatches(position, bytes, aborted)
  const cursor = new RecordCursor({ ...position, batches, nextOffset, highWatermark: nextOffset, bytes: 0 })
  const records = []
  while (cursor.next()) {
    records.push({
      offset: cursor.offset,
      timestamp: cursor.timestamp,
      key: toBase64(cursor.key()),
      value: toBase64(cursor.value()),
      headers: decodeHeaderEntries(cursor.headers()).map(([name, value]) => [name, toBase64(value)]),
    })
  }
  return { records, nextOffset }
}

/** Mends the length and checksum after a change, as a faulty writer would have computed them. */
export function reseal(batch) {
  batch.writeInt32BE(batch.length - at.LEADER_EPOCH, at.LENGTH)
  batch.writeUInt32BE(crc32c(batch.subarray(at.ATTRIBUTES)), at.CRC)
  return batch
}
