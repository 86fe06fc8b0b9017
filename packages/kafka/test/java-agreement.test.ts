import fc from 'fast-check'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { canRunLocalKafka } from '../../../test/support/kafka/java.ts'
import { COMPRESSIONS } from '../src/batch/compression.ts'
import { anyRecords, decode, encode, SEED } from './support/batches.ts'
import { startJudge } from './support/judge.ts'

const RUNS = { seed: SEED, numRuns: 60 }

const anyStamp = fc.record({
  producerId: fc.bigInt({ min: 0n, max: 2n ** 63n - 1n }),
  epoch: fc.nat(0x7fff),
  sequence: fc.nat(2 ** 31 - 1),
  transactional: fc.boolean(),
})

describe.skipIf(!canRunLocalKafka('the batch codec against Java'))("the batch codec and Kafka's Java client", () => {
  let java
  beforeAll(async () => {
    java = await startJudge()
  }, 300_000)
  afterAll(() => java?.close())

  it.each(COMPRESSIONS)('Java reads what we write with %s', async (compression) => {
    const used = new Set()
    await fc.assert(
      fc.asyncProperty(anyRecords, anyStamp, async (records, stamp) => {
        const batch = await encode(records, compression, stamp)
        const { compression: seen, ...read } = await java.ask('decode', { batch: batch.toString('base64') })
        used.add(seen)
        expect(read).toEqual({
          ...stamp,
          producerId: String(stamp.producerId),
          lastOffset: records.length - 1,
          maxTimestamp: Math.max(...records.map(({ timestamp }) => timestamp)),
          records: records.map((record, offset) => ({ ...record, offset })),
        })
      }),
      RUNS,
    )
    expect(used).toContain(compression)
  })

  it.each(COMPRESSIONS)('we read what Java writes with %s', async (compression) => {
    await fc.assert(
      fc.asyncProperty(anyRecords, fc.nat(2 ** 20), fc.integer({ min: 1, max: 999 }), async (some, high, gap) => {
        const baseOffset = high * 2 ** 30 + gap
        const records = some.map((record, index) => ({ ...record, offset: baseOffset + index * gap }))
        const { batch } = await java.ask('encode', { compression, baseOffset, records })
        const read = await decode(Buffer.from(batch, 'base64'), baseOffset)
        expect(read).toEqual({ records, nextOffset: records.at(-1).offset + 1 })
      }),
      RUNS,
    )
  })
})
