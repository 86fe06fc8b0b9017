import {
  type Compression,
  MillraceError,
  messageOf,
  notedOffsets,
  type OutgoingBatch,
  type Transaction,
  type TransactionalProducer,
} from '#core'
import { encodeBatch, type ProducerIdentity, sequenceAfter } from '../batch/encode.ts'
import type { Cluster } from '../cluster/cluster.ts'
import { KafkaLease } from '../group/lease.ts'
import { briefly, Lifetime } from '../lifetime.ts'
import { groupBy, partitionKey } from '../protocol/api.ts'
import { PassingFault } from '../protocol/faults.ts'
import { type ProduceRequests, produceRequests } from './produce-requests.ts'
import type { TransactionSession } from './transaction-session.ts'

const ABORT_LIMIT_MS = 1000

export class KafkaTransactionalProducer implements TransactionalProducer {
  readonly #cluster: Cluster
  readonly #session: TransactionSession
  readonly #compression: Compression
  readonly #lifetime: Lifetime
  readonly #sequences = new Map<string, number>()
  #sequencesOf: ProducerIdentity | undefined
  #committing: Promise<unknown> | undefined
  #spent = false

  constructor(cluster: Cluster, session: TransactionSession, compression: Compression) {
    this.#cluster = cluster
    this.#session = session
    this.#compression = compression
    this.#lifetime = new Lifetime(cluster.lifetime.signal)
  }

  async commit(transaction: Transaction): Promise<number[]> {
    this.#lifetime.signal.throwIfAborted()
    const who = `The producer of transactional id ${this.#session.transactionalId}`
    if (this.#committing) throw new MillraceError('INVALID_STATE', `${who} is committing already. Wait for that.`)
    if (this.#spent) throw new MillraceError('COMMIT_INTERRUPTED', `${who} has failed before. Make a new one.`)
    const committing = this.#commitOrAbort(transaction)
    this.#committing = committing
    try {
      return await committing
    } catch (error) {
      this.#spent = true
      throw error
    } finally {
      this.#committing = undefined
    }
  }

  async close(): Promise<void> {
    this.#lifetime.close('transactional producer')
    await Promise.allSettled([this.#committing])
  }

  async #commitOrAbort(transaction: Transaction): Promise<number[]> {
    const { batches, offsets, lease } = transaction
    if (!(lease instanceof KafkaLease) || offsets.length === 0) {
      throw new MillraceError('INVALID_ARGUMENT', 'A transaction needs offsets, and a lease from a Kafka group.')
    }
    lease.signal.throwIfAborted()
    const session = this.#session
    try {
      const baseOffsets = await this.#lifetime.run(lease.signal, async (signal) => {
        await lease.outliveStrayOffsets(signal)
        await session.begin(batches, signal)
        const [baseOffsets] = await Promise.all([this.#write(batches, signal), session.addGroup(lease.group, signal)])
        await lease.commitInTransaction(session, notedOffsets(transaction, baseOffsets), signal)
        return baseOffsets
      })
      // The lease no longer matters: the next owner waits for these offsets to be decided.
      await session.end(true, this.#lifetime.signal)
      return baseOffsets
    } catch (error) {
      await this.#abort()
      throw error
    }
  }

  async #write(batches: readonly OutgoingBatch[], signal: AbortSignal): Promise<number[]> {
    if (this.#sequencesOf !== this.#session.identity) this.#sequences.clear()
    this.#sequencesOf = this.#session.identity
    const requests = produceRequests(this.#cluster, this.#session.produceApi, signal)
    const baseOffsets = new Array<number>(batches.length)
    const byPartition = groupBy(batches.entries(), ([, batch]) => partitionKey(batch))
    await Promise.all(
      Array.from(byPartition.values(), async (entries) => {
        for (const [index, batch] of entries) baseOffsets[index] = await this.#deliver(requests, batch, signal)
      }),
    )
    return baseOffsets
  }

  async #deliver(requests: ProduceRequests, batch: OutgoingBatch, signal: AbortSignal): Promise<number> {
    const { identity, transactionalId, onUnanswered } = this.#session
    const { topic, partition } = batch
    const key = partitionKey(batch)
    const sequence = this.#sequences.get(key) ?? 0
    this.#sequences.set(key, sequenceAfter(sequence, batch.count))
    const records = await encodeBatch(batch, this.#compression, { ...identity, sequence, transactional: true })
    return this.#cluster.retry(signal, async () => {
      try {
        return (await requests.attempt({ topic, partition, records, transactionalId }, signal)).baseOffset
      } catch (fault) {
        if (fault instanceof PassingFault && fault.code === undefined) onUnanswered()
        throw fault
      }
    })
  }

  /** Spares readers the wait for the transaction's timeout. */
  async #abort(): Promise<void> {
    const { lifetime, logger } = this.#cluster
    const failure = await briefly(ABORT_LIMIT_MS, lifetime.signal, (signal) => this.#session.end(false, signal))
    if (failure === undefined) return
    const { transactionalId } = this.#session
    logger.debug({ transactionalId, reason: messageOf(failure) }, 'The abort of a transaction was not confirmed.')
  }
}
