import type { NotedPosition, Position, TopicPartition, TopicSettings } from '#core'

export interface TopicDescription {
  readonly name: string
  readonly id: string
  readonly partitions: number
  readonly settings: TopicSettings
}

export interface Append extends TopicPartition {
  readonly count: number
  readonly baseTimestamp: number
  readonly appendTime: number | undefined
  readonly records: Buffer
}

/** What happens to the log, wholly or not at all. It is checked beforehand, so applying it cannot fail. */
export interface Change {
  readonly create?: TopicDescription
  readonly appends?: readonly Append[]
  readonly commit?: { readonly group: string; readonly offsets: readonly NotedPosition[] }
  readonly trims?: readonly Position[]
}

/** Leaves out whatever else the caller's objects carry, since changes are stored. */
export const barePositions = (positions: readonly NotedPosition[]): NotedPosition[] =>
  positions.map(({ topic, partition, offset, note }) => ({ topic, partition, offset, ...(note && { note }) }))
