import { type Assignment, type GroupRequest, MillraceError, messageOf } from '#core'
import type { Coordinator } from '../cluster/coordinator.ts'
import {
  type Claim,
  decodeAssignment,
  decodeSubscription,
  encodeAssignment,
  encodeSubscription,
} from '../protocol/consumer-protocol.ts'
import { OTHER_CONSUMER } from '../protocol/error-codes.ts'
import { JoinGroup, SyncGroup } from '../protocol/group-apis.ts'
import type { ValueOf } from '../protocol/wire.ts'
import type { MemberIdentity } from './lease.ts'

/** Other kinds of consumer do not offer it, so the coordinator of a classic group keeps them and us apart. */
const PROTOCOL = 'millrace'
/** A static member that misses a rebalance keeps its place, so a silent one must be expelled before it ends. */
const REBALANCE_MARGIN_MS = 5000

type Joined = ValueOf<typeof JoinGroup.response>

/** The two requests of a rebalance. */
export class Rebalance {
  readonly #coordinator: Coordinator
  readonly #request: GroupRequest
  readonly #rebalanceTimeoutMs: number
  readonly #options: { readonly timeoutMs: number }

  constructor(coordinator: Coordinator, request: GroupRequest, requestTimeoutMs: number) {
    this.#coordinator = coordinator
    this.#request = request
    this.#rebalanceTimeoutMs = request.sessionTimeoutMs + REBALANCE_MARGIN_MS
    this.#options = { timeoutMs: this.#rebalanceTimeoutMs + requestTimeoutMs }
  }

  /**
   * The coordinator starts a rebalance unless the subscription is, byte for byte, the one that it has. A resent join is
   * the same, and learns the generation that it joined. A new one differs, because it names a later generation.
   */
  async join(memberId: string, claim: Claim, signal: AbortSignal): Promise<Joined> {
    const { group, instanceId, sessionTimeoutMs } = this.#request
    const request = {
      group,
      instanceId,
      memberId,
      sessionTimeoutMs,
      rebalanceTimeoutMs: this.#rebalanceTimeoutMs,
      protocolType: 'consumer',
      protocols: [{ name: PROTOCOL, subscription: encodeSubscription(claim) }],
    }
    const joined = await this.#coordinator.call(JoinGroup, request, signal, this.#options)
    if (joined.leaderId !== '') return joined
    // Such a group admits any classic member, whatever it offers. It has no leader, because the broker assigns.
    const message = `Group ${group} has members with group.protocol=consumer. ${OTHER_CONSUMER}`
    throw new MillraceError('BROKER_REFUSED', message, { group })
  }

  /** `undefined` when the coordinator holds no assignment for this member, which only another rebalance mends. */
  async sync(member: MemberIdentity, joined: Joined, signal: AbortSignal): Promise<Assignment | undefined> {
    const assignments = joined.leaderId === joined.memberId ? this.#assign(joined) : []
    const { assignment } = await this.#coordinator.call(SyncGroup, { ...member, assignments }, signal, this.#options)
    return assignment.length === 0 ? undefined : this.#decode(decodeAssignment, assignment)
  }

  #assign(joined: Joined): { memberId: string; assignment: Buffer }[] {
    const members = joined.members.map(({ memberId, instanceId, subscription }) => {
      const { topics, ...claim } = this.#decode(decodeSubscription, subscription)
      return { topics, member: { memberId, instanceId: instanceId ?? undefined, ...claim } }
    })
    const assignments = this.#request.assign(members.map(({ member }) => member))
    return members.map(({ topics, member }, index) => ({
      memberId: member.memberId,
      assignment: encodeAssignment(topics, assignments[index] as Assignment),
    }))
  }

  #decode<T>(decode: (bytes: Buffer) => T, bytes: Buffer): T {
    try {
      return decode(bytes)
    } catch (error) {
      const { group } = this.#request
      const message = `A member of group ${group} sent what this one cannot read: ${messageOf(error)}. Check what else uses the group.`
      throw new MillraceError('UNSUPPORTED_FORMAT', message, { group })
    }
  }
}
