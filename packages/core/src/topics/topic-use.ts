import type { AnyTopic } from '../definitions/topic.ts'

/** One reason that an app needs a topic. */
export interface TopicUse {
  readonly definition: AnyTopic
  /** Who needs it, for messages: "group traffic". */
  readonly user: string
  /**
   * `read` is an input or a join, and `copy` a view or a lookup. `changelog` and `loop` are written by one group alone.
   */
  readonly role: 'read' | 'copy' | 'write' | 'changelog' | 'loop'
  /** Topics that name the same set must have one partition count. */
  readonly copartitionSet?: string
}

/** What the log says of a topic. */
export interface TopicFacts {
  /** Changes when a table that the app only reads is created again. */
  id: string
  /** Grows when a stream that the app only writes is given more partitions. */
  partitions: number
  readonly maxBatchBytes: number
  /** How long the topic keeps a tombstone. */
  readonly tombstoneMs: number
}
