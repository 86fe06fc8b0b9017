import { type Fetched, MillraceError, type NotedPosition, type TopicPartition } from '#core'
import type { Append, Change, TopicDescription } from './change.ts'
import { Partition } from './partition.ts'
import { policyOf } from './settings.ts'

export interface Topic {
  readonly description: TopicDescription
  readonly partitions: readonly Partition[]
}

export const partitionKey = ({ topic, partition }: TopicPartition): string => `${partition}/${topic}`

/** Everything that is durable, and nothing that is not yet. */
export class LogState {
  readonly topics = new Map<string, Topic>()
  /** By group, then by `partitionKey`. */
  readonly offsets = new Map<string, Map<string, NotedPosition>>()
  readonly #onAppend: ((fetched: Fetched) => void) | undefined

  constructor(onAppend?: (fetched: Fetched) => void) {
    this.#onAppend = onAppend
  }

  topic(topic: string): Topic {
    const found = this.topics.get(topic)
    if (found) return found
    throw new MillraceError('TOPIC_GONE', `There is no topic ${topic} in the embedded log.`, { topic })
  }

  partition({ topic, partition }: TopicPartition): Partition {
    const found = this.topic(topic).partitions[partition]
    if (found) return found
    throw new MillraceError('TOPIC_GONE', `Topic ${topic} has no partition ${partition}.`, { topic, partition })
  }

  allPartitions(): Partition[] {
    return [...this.topics.values()].flatMap(({ partitions }) => partitions)
  }

  /** Gives the first offset of each appended batch. */
  apply({ create, appends = [], commit, trims = [] }: Change): number[] {
    if (create && !this.topics.has(create.name)) {
      const policy = policyOf(create.settings)
      const partitions = Array.from({ length: create.partitions }, (_, at) => new Partition(create.name, at, policy))
      this.topics.set(create.name, { description: create, partitions })
    }
    if (commit) {
      const offsets = this.offsets.get(commit.group) ?? new Map<string, NotedPosition>()
      for (const position of commit.offsets) offsets.set(partitionKey(position), position)
      this.offsets.set(commit.group, offsets)
    }
    for (const position of trims) this.partition(position).trim(position.offset)
    return appends.map((append) => this.#append(append))
  }

  #append(append: Append): number {
    const target = this.partition(append)
    const offset = target.append(append)
    if (this.#onAppend && target.end > offset) {
      const { topic, partition, end, tail } = target
      const bytes = append.records.length
      this.#onAppend({ topic, partition, offset, batches: tail.slice(-1), nextOffset: end, highWatermark: end, bytes })
    }
    return offset
  }
}
