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
  /** For a changelog: the group, its keyspace there, and the topics for which it commits offsets. */
  readonly vouchedBy?: { readonly group: string; readonly keyspace: string; readonly inputs: readonly string[] }
  /** Topics that name the same set must have one partition count. */
  readonly copartitionSet?: string
}

/** What the log says of a topic. */
export interface TopicFacts {
  /** One of this app's changelogs or loops, which it cannot go on without. */
  readonly owned: boolean
  /** Changes when a topic that is not `owned` is created again. */
  id: string
  /** Grows when a stream that the app only writes is given more partitions. */
  partitions: number
  readonly maxBatchBytes: number
  /** How long the topic keeps a tombstone. */
  readonly tombstoneMs: number
}
