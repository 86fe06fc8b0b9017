import {
  type Compression,
  hasCode,
  MillraceError,
  type OutgoingBatch,
  type Producer,
  type ProducerOptions,
} from '#core'
import type { Offsets } from '../admin/offsets.ts'
import { encodeBatch, type Stamp, sequenceAfter } from '../batch/encode.ts'
import type { Cluster } from '../cluster/cluster.ts'
import { Lifetime } from '../lifetime.ts'
import { partitionKey } from '../protocol/api.ts'
import { isError } from '../protocol/error-codes.ts'
import { check, PassingFault } from '../protocol/faults.ts'
import { Produce } from '../protocol/record-apis.ts'
import { InitProducerId } from '../protocol/transaction-apis.ts'
import { findWritten } from './find-written.ts'
import { type ProduceRequests, produceRequests } from './produce-requests.ts'

const LAST_EPOCH = 0x7fff - 1
const EPOCHS_PER_BATCH = 3
/** Limits how much of a busy partition is searched for an unanswered batch. */
const FLOOR_LIFE_MS = 60_000

interface Send {
  readonly batch: OutgoingBatch
  resolve(offset: number): void
  reject(error: unknown): void
}

interface PartitionState {
  readonly queue: Send[]
  /** For the next batch. */
  stamp?: Stamp | undefined
  /** The next batch lands at this offset or later. */
  floor?: { readonly offset: number; readonly notedAt: number } | undefined
}

export class IdempotentProducer implements Producer {
  readonly #cluster: Cluster
  readonly #offsets: Offsets
  readonly #compression: Compression
  readonly #lifetime: Lifetime
  readonly #requests: ProduceRequests
  readonly #partitions = new Map<string, PartitionState>()
  #firstStamp: Promise<Stamp> | undefined

  constructor(cluster: Cluster, offsets: Offsets, { compression }: ProducerOptions) {
    this.#cluster = cluster
    this.#offsets = offsets
    this.#compression = compression
    this.#lifetime = new Lifetime(cluster.lifetime.signal)
    this.#requests = produceRequests(cluster, Produce, this.#lifetime.signal)
  }

  send(batch: OutgoingBatch): Promise<number> {
    return new Promise((resolve, reject) => {
      this.#lifetime.signal.throwIfAborted()
      const key = partitionKey(batch)
      const state = this.#partitions.get(key) ?? { queue: [] }
      this.#partitions.set(key, state)
      if (state.queue.push({ batch, resolve, reject }) === 1) void this.#drain(state)
    })
  }

  async close(): Promise<void> {
    this.#lifetime.close('producer')
  }

  async #drain(state: PartitionState): Promise<void> {
    try {
      for (let send = state.queue[0]; send; send = state.queue[0]) {
        send.resolve(await this.#write(state, send.batch))
        state.queue.shift()
      }
    } catch (error) {
      // An earlier attempt may have used the sequence, and the broker would take the next batch for a repeat of it.
      this.#nextEpoch(state)
      state.floor = undefined
      for (const send of state.queue.splice(0)) send.reject(error)
    }
  }

  async #write(state: PartitionState, batch: OutgoingBatch): Promise<number> {
    const { signal } = this.#lifetime
    if (state.floor === undefined || Date.now() - state.floor.notedAt > FLOOR_LIFE_MS) {
      state.floor = { offset: await this.#offsets.highWatermark(batch, signal), notedAt: Date.now() }
    }
    for (let epochs = 1; ; epochs++) {
      state.stamp ??= await this.#takeProducerId()
      try {
        const offset = await this.#deliver(batch, state.stamp, state.floor.offset)
        state.stamp = { ...state.stamp, sequence: sequenceAfter(state.stamp.sequence, batch.count) }
        state.floor = { offset: offset + batch.count, notedAt: Date.now() }
        return offset
      } catch (error) {
        // The broker has lost its place in our sequence, and does not have this batch.
        if (!hasCode(error, 'COMMIT_INTERRUPTED')) throw error
        if (epochs === EPOCHS_PER_BATCH) {
          const message = `Kafka keeps refusing this producer's sequence numbers for topic ${batch.topic} partition ${batch.partition}. See the broker's log.`
          throw new MillraceError('BROKER_REFUSED', message, { ...error.place, cause: error })
        }
        this.#nextEpoch(state)
      }
    }
  }

  async #deliver(batch: OutgoingBatch, stamp: Stamp, floor: number): Promise<number> {
    const { signal } = this.#lifetime
    const { topic, partition } = batch
    const records = await encodeBatch(batch, this.#compression, stamp)
    let maybeWritten = false
    return this.#cluster.retry(signal, async () => {
      if (maybeWritten) {
        const offset = await findWritten(
          this.#cluster,
          this.#offsets,
          { topic, partition, offset: floor },
          stamp,
          signal,
        )
        if (offset !== undefined) return offset
      }
      try {
        return (await this.#requests.attempt({ topic, partition, records }, signal)).baseOffset
      } catch (fault) {
        // Even a deposed leader's refusal can come after its followers have copied the batch.
        maybeWritten ||= !(fault instanceof PassingFault && isError(fault.code ?? 0, 'NOT_ENOUGH_REPLICAS'))
        throw fault
      }
    })
  }

  /** Brokers track each partition apart, and let a producer without transactions raise its own epoch (KIP-360). */
  #nextEpoch(state: PartitionState): void {
    if (state.stamp === undefined) return
    const epoch = state.stamp.epoch + 1
    state.stamp = epoch > LAST_EPOCH ? undefined : { ...state.stamp, epoch, sequence: 0 }
    if (state.stamp === undefined) this.#firstStamp = undefined
  }

  #takeProducerId(): Promise<Stamp> {
    const { signal } = this.#lifetime
    const request = { transactionalId: null, timeoutMs: 0, producerId: -1n, epoch: -1 }
    this.#firstStamp ??= this.#cluster
      .retry(signal, async () => {
        const { errorCode, producerId, epoch } = await this.#cluster.sendToAny(InitProducerId, request, signal)
        check(InitProducerId, errorCode, {})
        return { producerId, epoch, sequence: 0, transactional: false }
      })
      .catch((error) => {
        this.#firstStamp = undefined
        throw error
      })
    return this.#firstStamp
  }
}
