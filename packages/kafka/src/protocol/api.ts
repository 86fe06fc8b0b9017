import type { TopicPartition } from '#core'
import { string, structs, type WireType } from './wire.ts'

/** One version of one of Kafka's requests. */
export interface Api<Request = unknown, Response = unknown> {
  readonly name: string
  readonly key: number
  readonly version: number
  /** The ACL operation that it needs on a topic and on a group, for the message when one is denied. */
  readonly needs?: { readonly topic?: string; readonly group?: string }
  readonly request: WireType<Request>
  readonly response: WireType<Response>
}

/** Lets the types of a request and its response be inferred. */
export const api = <Request, Response>(definition: Api<Request, Response>): Api<Request, Response> => definition

/** The shape in which most requests and responses list partitions. */
export const topicsOf = <F extends Record<string, WireType<unknown>>>(fields: F) =>
  structs({ topic: string, partitions: structs(fields) })

/** Topic names cannot hold a space. */
export const partitionKey = ({ topic, partition }: TopicPartition): string => `${topic} ${partition}`

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>()
  for (const item of items) {
    const key = keyOf(item)
    const group = groups.get(key)
    if (group) group.push(item)
    else groups.set(key, [item])
  }
  return groups
}

/** Lists partitions under their topics. Of several for one partition, the last stands. */
export function byTopic<T extends TopicPartition, Entry>(
  items: readonly T[],
  entry: (item: T) => Entry,
): { topic: string; partitions: Entry[] }[] {
  const distinct = new Map(items.map((item) => [partitionKey(item), item]))
  return Array.from(
    groupBy(distinct.values(), (item) => item.topic),
    ([topic, partitions]) => ({ topic, partitions: partitions.map(entry) }),
  )
}

/** Picks each question's answer from a response. */
export function inOrderOf<Answer extends { readonly partition: number }>(
  questions: readonly TopicPartition[],
  topics: readonly { readonly topic: string; readonly partitions: readonly Answer[] }[],
): (Answer | undefined)[] {
  const answers = new Map<string, Answer>()
  for (const { topic, partitions } of topics) {
    for (const answer of partitions) answers.set(partitionKey({ topic, partition: answer.partition }), answer)
  }
  return questions.map((question) => answers.get(partitionKey(question)))
}
