import { randomBytes } from 'node:crypto'
import { gzipSync } from 'node:zlib'
import { hasCode } from '@millrace/core'
import fc from 'fast-check'
import { compressSync } from 'snappy'
import { describe, expect, it } from 'vitest'
import { MAX_RECORDS_BYTES } from '../src/batch/codec.ts'
import { COMPRESSIONS, loadCodec } from '../src/batch/compression.ts'
import * as at from '../src/batch/layout.ts'
import { decode, encode, outgoing, PLACE, reseal, SEED, smallRecords, textRecord } from './support/batches.ts'

const RUNS = { seed: SEED, numRuns: 150 }
const anyDamage = fc.tuple(fc.nat(), fc.integer({ min: 1, max: 255 }))

function damage(batch, from, [position, bits]) {
  batch[from + (position % (batch.length - from))] ^= bits
}

async function batchAt(offset, ...values) {
  const batch = await encode(values.map(textRecord))
  batch.writeBigInt64BE(BigInt(offset), at.BASE_OFFSET)
  return batch
}

/** A sound batch around any payload. */
async function batchAround(payload, compression) {
  const batch = Buffer.concat([(await batchAt(0, 'a')).subarray(0, at.RECORDS), payload])
  batch.writeInt16BE(COMPRESSIONS.indexOf(compression), at.ATTRIBUTES)
  return reseal(batch)
}

const offsetsOf = ({ records }) => records.map(({ offset }) => offset)

describe.each(COMPRESSIONS)('with compression %s', (compression) => {
  it('a change to any byte under the checksum is reported, with its place', () =>
    fc.assert(
      fc.asyncProperty(smallRecords, anyDamage, async (records, change) => {
        const batch = await encode(records, compression)
        damage(batch, at.CRC, change)
        await expect(decode(batch)).rejects.toMatchObject({ code: 'CORRUPT_RECORD', place: { ...PLACE, offset: 0 } })
      }),
      RUNS,
    ))

  it('nonsense under a valid checksum gives records or CORRUPT_RECORD, never another failure', async () => {
    let reported = 0
    const changes = fc.array(anyDamage, { minLength: 1, maxLength: 20 })
    await fc.assert(
      fc.asyncProperty(smallRecords, changes, fc.nat(2), async (records, changes, cut) => {
        const whole = await encode(records, compression)
        for (const change of changes) damage(whole, at.ATTRIBUTES, change)
        await decode(reseal(whole.subarray(0, whole.length - cut))).catch((error) => {
          if (!hasCode(error, 'CORRUPT_RECORD')) throw error
          reported++
        })
      }),
      RUNS,
    )
    expect(reported).toBeGreaterThan(RUNS.numRuns / 2)
  })

  it('a batch that would grow is written uncompressed, so it still fits its topic', async () => {
    const records = [textRecord(randomBytes(2000))]
    expect((await encode(records, compression)).length).toBe(at.RECORDS + outgoing(records).records.length)
  })
})

describe('a fetch', () => {
  it('that ends anywhere in a batch gives the whole ones before it', async () => {
    const [first, second] = [await batchAt(0, 'a', 'b'), await batchAt(2, 'c')]
    for (let length = 0; length < second.length; length++) {
      const read = await decode(Buffer.concat([first, second.subarray(0, length)]))
      expect([offsetsOf(read), read.nextOffset]).toEqual([[0, 1], 2])
    }
  })

  it('gives the sound batches before a damaged one, and fails when it starts there', async () => {
    const [first, second] = [await batchAt(0, 'a', 'b'), await batchAt(2, 'c')]
    second[second.length - 2] ^= 1
    expect((await decode(Buffer.concat([first, second]))).nextOffset).toBe(2)
    await expect(decode(second, 2)).rejects.toThrow('offset 2 of orders partition 3 fails its CRC')
  })

  it('refuses offsets that go back, which the checksum does not cover', async () => {
    await expect(decode(await batchAt(3, 'a'), 10)).rejects.toThrow('out of order')
    expect(offsetsOf(await decode(Buffer.concat([await batchAt(0, 'a', 'b'), await batchAt(1, 'c', 'd')])))).toEqual([
      0, 1,
    ])
  })

  it('names an old message format', async () => {
    const batch = await batchAt(0, 'a')
    batch[at.MAGIC] = 1
    await expect(decode(batch)).rejects.toMatchObject({ code: 'UNSUPPORTED_FORMAT' })
  })

  it('reads raw snappy, as librdkafka and sarama write it', async () => {
    const record = textRecord('raw '.repeat(100))
    const batch = await batchAround(compressSync(outgoing([record]).records), 'snappy')
    expect((await decode(batch)).records).toEqual([{ ...record, offset: 0 }])
  })
})

describe('a small batch that would decompress past the limit is refused', () => {
  const piece = Buffer.alloc(2 ** 22)
  const repeated = (bytes) => Buffer.concat(Array(MAX_RECORDS_BYTES / piece.length + 1).fill(bytes))
  const compressed = async (compression) => (await loadCodec(compression)).compress(piece)
  const payloads = {
    gzip: () => repeated(gzipSync(piece)),
    snappy: async () => repeated(await compressed('snappy')),
    zstd: async () => repeated(await compressed('zstd')),
    async lz4() {
      const frame = await compressed('lz4')
      return Buffer.concat([frame.subarray(0, 7), repeated(frame.subarray(7, -4)), frame.subarray(-4)])
    },
  }

  it.each(Object.keys(payloads))('with %s', async (compression) => {
    const batch = await batchAround(await payloads[compression](), compression)
    await expect(decode(batch)).rejects.toThrow('exceed the limit of 256 MiB')
  })
})
