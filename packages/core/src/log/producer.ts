import type { NotedPosition, TopicPartition } from './log.ts'
import type { Lease } from './membership.ts'

export type Compression = 'none' | 'gzip' | 'snappy' | 'lz4' | 'zstd'

export interface ProducerOptions {
  readonly compression: Compression
}

/** Records for one partition, small enough for its topic's `max.message.bytes`. */
export interface OutgoingBatch extends TopicPartition {
  readonly count: number
  readonly baseTimestamp: number
  readonly maxTimestamp: number
  /** In Kafka's v2 layout, uncompressed. The log may keep it, so it is never changed afterwards. */
  readonly records: Buffer
}

export interface Producer {
  /**
   * Gives the batch's first offset once every in-sync replica has it. Each batch is written once, and those of one
   * partition in the order of the calls; calls made in one turn of the event loop share requests. A refusal
   * (RECORD_TOO_LARGE, NOT_AUTHORIZED, TOPIC_GONE, BROKER_REFUSED) also rejects the batches queued behind it in that
   * partition, so nothing overtakes it. Later calls work again.
   */
  send(batch: OutgoingBatch): Promise<number>
  close(): Promise<void>
}

export interface Transaction {
  /** Any number for one partition, in order. May be empty. */
  readonly batches: readonly OutgoingBatch[]
  /** Sent after every batch is acknowledged. Never empty: they are what fences a former owner. */
  readonly offsets: readonly NotedPosition[]
  readonly lease: Lease
  /** The note for the offsets of each partition number, given where the batches landed. */
  notes?(baseOffsets: readonly number[]): ReadonlyMap<number, string>
}

export function notedOffsets(transaction: Transaction, baseOffsets: readonly number[]): NotedPosition[] {
  const notes = transaction.notes?.(baseOffsets)
  return transaction.offsets.map((position) => ({ ...position, note: notes?.get(position.partition) ?? position.note }))
}

export interface TransactionalProducer {
  /**
   * Writes everything or nothing, and gives each batch's first offset. One call at a time.
   *
   * Rejects with COMMIT_INTERRUPTED when the transaction was aborted or its outcome is unknown (fenced, timed out, the
   * lease lost), and with another code when a new attempt would fail too. After any rejection the producer is spent,
   * having tried briefly to abort.
   */
  commit(transaction: Transaction): Promise<number[]>
  close(): Promise<void>
}
