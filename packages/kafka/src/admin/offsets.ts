import type { Position, TopicPartition } from '#core'
import type { Cluster } from '../cluster/cluster.ts'
import { Coordinator } from '../cluster/coordinator.ts'
import { Gatherer } from '../cluster/gatherer.ts'
import { LeaderRequests, type PartitionAnswer } from '../cluster/leader-requests.ts'
import { byTopic, inOrderOf } from '../protocol/api.ts'
import { DeleteRecords } from '../protocol/cluster-apis.ts'
import { isError } from '../protocol/error-codes.ts'
import { PassingFault } from '../protocol/faults.ts'
import { OffsetFetch } from '../protocol/group-apis.ts'
import { ListOffsets, NOT_A_REPLICA, READ_UNCOMMITTED } from '../protocol/record-apis.ts'

type OffsetAnswer = PartitionAnswer & { readonly offset: number }

type CommitAnswer = OffsetAnswer & { readonly metadata?: string | null }

const EARLIEST = -2
const LATEST = -1

/** Where partitions start and end, and where groups stand. Concurrent calls share requests. */
export class Offsets {
  readonly #cluster: Cluster
  readonly #starts: LeaderRequests<TopicPartition, OffsetAnswer>
  readonly #ends: LeaderRequests<TopicPartition, OffsetAnswer>
  readonly #trims: LeaderRequests<Position, PartitionAnswer>
  readonly #groups = new Map<string, CommittedOffsets>()

  constructor(cluster: Cluster) {
    this.#cluster = cluster
    this.#starts = listOffsets(cluster, EARLIEST)
    this.#ends = listOffsets(cluster, LATEST)
    this.#trims = new LeaderRequests(cluster, {
      api: DeleteRecords,
      async serve(address, positions) {
        // Of several for one partition, the highest covers the others.
        const ascending = positions.toSorted((a, b) => a.offset - b.offset)
        const request = { topics: byTopic(ascending, (position) => position), timeoutMs: cluster.brokerTimeoutMs }
        const response = await cluster.pool.send(address, DeleteRecords, request, cluster.lifetime.signal)
        return inOrderOf(positions, response.topics)
      },
    })
  }

  async start({ topic, partition }: TopicPartition, signal: AbortSignal): Promise<number> {
    return (await this.#starts.ask({ topic, partition }, signal)).offset
  }

  async highWatermark({ topic, partition }: TopicPartition, signal: AbortSignal): Promise<number> {
    return (await this.#ends.ask({ topic, partition }, signal)).offset
  }

  /** Each time has its own requests, because one request can ask only once about a partition. */
  at(time: number): (partition: TopicPartition, signal: AbortSignal) => Promise<number | undefined> {
    // To the broker, a negative time is a code such as LATEST.
    const requests = listOffsets(this.#cluster, Math.max(time, 0))
    return async ({ topic, partition }, signal) => {
      const { offset } = await requests.ask({ topic, partition }, signal)
      return offset < 0 ? undefined : offset
    }
  }

  async trim({ topic, partition, offset }: Position, signal: AbortSignal): Promise<void> {
    // To the broker, -1 means everything.
    if (offset > 0) await this.#trims.ask({ topic, partition, offset }, signal)
  }

  committed(group: string, partition: TopicPartition, signal: AbortSignal): Promise<CommitAnswer | undefined> {
    const offsets = this.#groups.get(group) ?? new CommittedOffsets(this.#cluster, group)
    this.#groups.set(group, offsets)
    return this.#cluster.retry(signal, () => offsets.attempt(partition, signal))
  }
}

function listOffsets(cluster: Cluster, timestamp: number): LeaderRequests<TopicPartition, OffsetAnswer> {
  return new LeaderRequests(cluster, {
    api: ListOffsets,
    async serve(address, partitions) {
      const topics = byTopic(partitions, ({ partition, leaderEpoch }) => ({ partition, leaderEpoch, timestamp }))
      const request = { replicaId: NOT_A_REPLICA, isolation: READ_UNCOMMITTED, topics }
      const response = await cluster.pool.send(address, ListOffsets, request, cluster.lifetime.signal)
      return inOrderOf(partitions, response.topics)
    },
  })
}

class CommittedOffsets {
  readonly #coordinator: Coordinator
  readonly #gatherer: Gatherer<TopicPartition, CommitAnswer | undefined>

  constructor(cluster: Cluster, group: string) {
    const coordinator = new Coordinator(cluster, { group })
    const { signal } = cluster.lifetime
    this.#coordinator = coordinator
    this.#gatherer = new Gatherer({
      async serve(partitions) {
        const topics = byTopic(partitions, ({ partition }) => partition)
        const response = await coordinator.send(OffsetFetch, { group, topics, stable: true }, signal)
        if (isError(response.errorCode, 'GROUP_ID_NOT_FOUND'))
          return partitions.map(() => ({ errorCode: 0, offset: -1 }))
        await coordinator.check(OffsetFetch, { errorCode: response.errorCode }, signal)
        return inOrderOf(partitions, response.topics)
      },
    })
  }

  async attempt({ topic, partition }: TopicPartition, signal: AbortSignal): Promise<CommitAnswer | undefined> {
    const answer = await this.#gatherer.ask({ topic, partition }, signal)
    if (answer === undefined) throw new PassingFault(`The coordinator left ${topic} out of OffsetFetch.`)
    await this.#coordinator.check(OffsetFetch, { topics: [{ topic, partitions: [{ ...answer, partition }] }] }, signal)
    return answer.offset < 0 ? undefined : answer
  }
}
