import type { OutgoingBatch } from '../log/producer.ts'
import { BatchWriter, type OutgoingRecord, sizeAlone } from '../records/batch-writer.ts'
import type { Destination } from './destination.ts'

const PREFERRED_BATCH_BYTES = 1024 * 1024
/** Compression can make random bytes a little longer, and the broker's limit applies to the result. */
const SAFE_SHARE_OF_LIMIT = 0.8

/** The records that wait for one partition, cut into batches that its topic accepts. */
export class BatchQueue {
  readonly #topic: string
  readonly #partition: number
  readonly #batchBytes: number
  #writers: BatchWriter[] = []
  #open: BatchWriter | undefined

  constructor({ topic, facts }: Destination, partition: number) {
    this.#topic = topic
    this.#partition = partition
    this.#batchBytes = Math.min(PREFERRED_BATCH_BYTES, facts.maxBatchBytes * SAFE_SHARE_OF_LIMIT)
  }

  /** Gives the batch that the record joined, as its last. */
  append(record: OutgoingRecord): BatchWriter {
    if (this.#open === undefined || this.#open.length + sizeAlone(record) > this.#batchBytes) {
      this.#open = new BatchWriter()
      this.#writers.push(this.#open)
    }
    this.#open.append(record)
    return this.#open
  }

  take(): OutgoingBatch[] {
    const batches = this.#writers.map((writer) => writer.finish({ topic: this.#topic, partition: this.#partition }))
    this.#writers = []
    this.#open = undefined
    return batches
  }
}
