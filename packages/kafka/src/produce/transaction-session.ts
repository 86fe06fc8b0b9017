import type { TopicPartition } from '#core'
import type { ProducerIdentity } from '../batch/encode.ts'
import type { Cluster } from '../cluster/cluster.ts'
import { Coordinator } from '../cluster/coordinator.ts'
import { byTopic } from '../protocol/api.ts'
import { ApiVersions, SOFTWARE } from '../protocol/cluster-apis.ts'
import { Produce } from '../protocol/record-apis.ts'
import {
  AddOffsetsToTxn,
  AddPartitionsToTxn,
  EndTxn,
  EndTxnAndBump,
  InitProducerId,
  ProduceAndAdd,
  TxnOffsetCommit,
  TxnOffsetCommitAndAdd,
} from '../protocol/transaction-apis.ts'

const NO_IDENTITY: ProducerIdentity = { producerId: -1n, epoch: -1 }

/**
 * One holder of a transactional id, as its coordinator sees it, under either version of the transaction protocol.
 *
 * A request that went unanswered may still arrive, during the next transaction. Version 2 refuses it, because every
 * transaction has a new epoch. Under version 1 we take a new epoch ourselves after such a request.
 */
export class TransactionSession {
  readonly transactionalId: string
  readonly #cluster: Cluster
  readonly #coordinator: Coordinator
  readonly #timeoutMs: number
  #identity = NO_IDENTITY
  #version2 = false
  #strayRequest = false

  constructor(cluster: Cluster, transactionalId: string, timeoutMs: number) {
    this.transactionalId = transactionalId
    this.#cluster = cluster
    this.#coordinator = new Coordinator(cluster, { transactionalId })
    this.#timeoutMs = timeoutMs
  }

  /** A new object whenever the epoch changes, which is when sequences start again. */
  get identity(): ProducerIdentity {
    return this.#identity
  }

  get version2(): boolean {
    return this.#version2
  }

  get produceApi(): typeof Produce {
    return this.#version2 ? ProduceAndAdd : Produce
  }

  get offsetCommitApi(): typeof TxnOffsetCommit {
    return this.#version2 ? TxnOffsetCommitAndAdd : TxnOffsetCommit
  }

  readonly onUnanswered = (): void => {
    this.#strayRequest = true
  }

  /** Fences earlier holders. The coordinator answers once their open transaction is decided and its markers written. */
  async takeEpoch(signal: AbortSignal): Promise<void> {
    const { transactionalId } = this
    const request = { transactionalId, timeoutMs: this.#timeoutMs, ...this.#identity }
    const { producerId, epoch } = await this.#coordinator.call(InitProducerId, request, signal)
    this.#identity = { producerId, epoch }
    this.#strayRequest = false
  }

  async chooseVersion(signal: AbortSignal): Promise<void> {
    const abilities = await this.#cluster.retry(signal, () => this.#coordinator.send(ApiVersions, SOFTWARE, signal))
    this.#version2 = abilities.transactionVersion >= 2
  }

  async begin(partitions: readonly TopicPartition[], signal: AbortSignal): Promise<void> {
    if (this.#version2) return
    if (this.#strayRequest) await this.takeEpoch(signal)
    if (partitions.length === 0) return
    const topics = byTopic(partitions, ({ partition }) => partition)
    await this.#coordinator.call(AddPartitionsToTxn, { ...this.#holder, topics }, signal, this)
  }

  async addGroup(group: string, signal: AbortSignal): Promise<void> {
    if (this.#version2) return
    const options = { subject: { group }, onUnanswered: this.onUnanswered }
    await this.#coordinator.call(AddOffsetsToTxn, { ...this.#holder, group }, signal, options)
  }

  /** Asking again after a lost answer learns the outcome: the coordinator repeats its answer for the same epoch. */
  async end(commit: boolean, signal: AbortSignal): Promise<void> {
    const request = { ...this.#holder, commit }
    if (this.#version2) {
      const { producerId, epoch } = await this.#coordinator.call(EndTxnAndBump, request, signal)
      this.#identity = { producerId, epoch }
    } else {
      await this.#coordinator.call(EndTxn, request, signal, this)
    }
  }

  get #holder(): ProducerIdentity & { transactionalId: string } {
    return { transactionalId: this.transactionalId, ...this.#identity }
  }
}
