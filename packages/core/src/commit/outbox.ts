import type { OutgoingBatch } from '../log/producer.ts'
import { BatchQueue } from '../produce/batch-queue.ts'
import type { AddressedRecord, Destination } from '../produce/destination.ts'
import { sizeAlone } from '../records/batch-writer.ts'

/** What all of a group's tasks have written since the last commit began. */
export class Outbox {
  /** Tasks add what their changed table entries take. */
  bytes = 0
  #queues = new Map<Destination, Map<number, BatchQueue>>()

  add(record: AddressedRecord): void {
    const { destination, partition } = record
    let partitions = this.#queues.get(destination)
    if (partitions === undefined) {
      partitions = new Map()
      this.#queues.set(destination, partitions)
    }
    let queue = partitions.get(partition)
    if (queue === undefined) {
      queue = new BatchQueue(destination, partition)
      partitions.set(partition, queue)
    }
    queue.append(record)
    this.bytes += sizeAlone(record)
  }

  take(): OutgoingBatch[] {
    const queues = [...this.#queues.values()].flatMap((partitions) => [...partitions.values()])
    this.#queues = new Map()
    this.bytes = 0
    return queues.flatMap((queue) => queue.take())
  }
}
