import type { MillraceError } from '../errors.ts'
import type { NotedPosition } from './log.ts'

/** What a member tells the leader. `data` is opaque to the log. */
export interface Subscription {
  /** Partition numbers that the member works on now, across all of `topics`. */
  readonly owned: readonly number[]
  readonly data: string
}

export interface Member extends Subscription {
  readonly memberId: string
  readonly instanceId: string | undefined
  /** The generation in which `owned` was last confirmed; -1 for none. */
  readonly generation: number
}

export interface Assignment {
  readonly partitions: readonly number[]
  readonly data: string
}

/**
 * The right to commit for an unbroken run of generations. It passes to the next generation when the same member id
 * joins exactly that one, because a cooperative leader never reassigns a partition that its owner still claims.
 * Anything else (expelled, a generation missed, a new member id) ends it for good.
 */
export interface Lease {
  readonly lost: boolean
  /** When the request was sent whose answer last showed this member to be in the group, in epoch milliseconds. */
  readonly confirmedAt: number
  /** Commits outside a transaction. Rejects with COMMIT_INTERRUPTED once the lease is lost. */
  commitOffsets(offsets: readonly NotedPosition[]): Promise<void>
}

export interface GroupRequest {
  readonly group: string
  readonly topics: readonly string[]
  /** Kafka's `group.instance.id`: a restarted process replaces its former self without a wait. */
  readonly instanceId: string
  readonly sessionTimeoutMs: number

  /** Asked before each join. Does not reject, and takes at most about a second. */
  subscription(): Promise<Subscription>
  /** Asked of the leader; answers in the members' order. */
  assign(members: readonly Member[]): Assignment[]
  /** After each completed rebalance. `lease` is the same object for as long as it is not lost. */
  onAssignment(assignment: Assignment, lease: Lease): void
  /** The lease was lost, so others may own the partitions. Called before the next `subscription()`. */
  onLost(): void
  /** The membership has ended, for a reason that joining again cannot mend. */
  onError(error: MillraceError): void
}

/** Joins, heartbeats and joins again by itself. No callback is made before `joinGroup` returns or after `close`. */
export interface Membership {
  /** Starts a rebalance with a fresh subscription, after the one under way if there is one. */
  rejoin(): void
  /** Ends the lease. With `leave` the others take over at once; it gives up on an unreachable log within seconds. */
  close(options: { readonly leave: boolean }): Promise<void>
}
