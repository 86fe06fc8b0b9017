import { crc32c } from '@node-rs/crc32'
import type { Compression, OutgoingBatch } from '#core'
import { COMPRESSIONS, loadCodec } from './compression.ts'
import * as at from './layout.ts'

export interface ProducerIdentity {
  readonly producerId: bigint
  readonly epoch: number
}

/** What lets a broker tell a retry from a new batch. */
export interface Stamp extends ProducerIdentity {
  readonly sequence: number
  readonly transactional: boolean
}

export const sequenceAfter = (sequence: number, count: number): number => (sequence + count) % 2 ** 31

/** Gives the header and the records apart, to spare a copy. */
export async function encodeBatch(batch: OutgoingBatch, compression: Compression, stamp: Stamp): Promise<Buffer[]> {
  const compressed = (await loadCodec(compression)).compress(batch.records)
  // The batch was sized to fit its topic as it is, so it must not grow.
  const shrank = compressed.length < batch.records.length
  const records = shrank ? compressed : batch.records
  const attributes = (shrank ? COMPRESSIONS.indexOf(compression) : 0) | (stamp.transactional ? at.TRANSACTIONAL_BIT : 0)

  const header = Buffer.allocUnsafe(at.RECORDS)
  header.writeBigInt64BE(0n, at.BASE_OFFSET)
  header.writeInt32BE(at.RECORDS - at.LEADER_EPOCH + records.length, at.LENGTH)
  header.writeInt32BE(-1, at.LEADER_EPOCH)
  header.writeInt8(2, at.MAGIC)
  header.writeInt16BE(attributes, at.ATTRIBUTES)
  header.writeInt32BE(batch.count - 1, at.LAST_OFFSET_DELTA)
  header.writeBigInt64BE(BigInt(batch.baseTimestamp), at.BASE_TIMESTAMP)
  header.writeBigInt64BE(BigInt(batch.maxTimestamp), at.MAX_TIMESTAMP)
  header.writeBigInt64BE(stamp.producerId, at.PRODUCER_ID)
  header.writeInt16BE(stamp.epoch, at.PRODUCER_EPOCH)
  header.writeInt32BE(stamp.sequence, at.BASE_SEQUENCE)
  header.writeInt32BE(batch.count, at.COUNT)
  header.writeUInt32BE(crc32c(records, crc32c(header.subarray(at.ATTRIBUTES))), at.CRC)
  return [header, records]
}
