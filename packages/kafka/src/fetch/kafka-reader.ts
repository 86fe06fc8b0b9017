import type { Fetched, FetchRequest, Reader, ReaderOptions } from '#core'
import { corruptBatch, decodeBatches } from '../batch/decode.ts'
import type { Cluster } from '../cluster/cluster.ts'
import type { Address } from '../config.ts'
import { Lifetime } from '../lifetime.ts'
import { check, PassingFault } from '../protocol/faults.ts'
import { Fetch } from '../protocol/record-apis.ts'
import { BrokerPoller } from './broker-poller.ts'
import type { PartitionData } from './fetch-request.ts'

export class KafkaReader implements Reader {
  readonly #cluster: Cluster
  readonly #maxBytes: number
  readonly #lifetime: Lifetime
  readonly #pollers = new Map<Address, BrokerPoller>()

  constructor(cluster: Cluster, { maxBytes }: ReaderOptions) {
    this.#cluster = cluster
    this.#maxBytes = maxBytes
    this.#lifetime = new Lifetime(cluster.lifetime.signal)
  }

  fetch(request: FetchRequest, callSignal: AbortSignal, keepWaiting?: () => boolean): Promise<Fetched> {
    const { topic, topicId, partition, offset } = request
    const cluster = this.#cluster
    return this.#lifetime.run(callSignal, async (signal) => {
      const attempt = (patience?: () => boolean) =>
        cluster.topology.atLeader(request, signal, async ({ address, epoch }) => {
          const target = { topicId, partition, offset, leaderEpoch: epoch }
          const data = await this.#pollerAt(address).poll(target, signal, patience)
          check(Fetch, data.errorCode, { topic, partition, offset })
          return data
        })
      const retried = () => cluster.retry(signal, () => attempt())
      const afterFault = (fault: unknown) => (fault instanceof PassingFault ? retried() : Promise.reject(fault))
      // A quiet wait may last for weeks, and the retrier would take all its faults for one outage.
      const data = await (keepWaiting ? attempt(keepWaiting).catch(afterFault) : retried())
      const fetched = await decode(request, data)
      signal.throwIfAborted()
      return fetched
    })
  }

  async close(): Promise<void> {
    this.#lifetime.close('reader')
  }

  #pollerAt(address: Address): BrokerPoller {
    const poller =
      this.#pollers.get(address) ?? new BrokerPoller(this.#cluster, address, this.#maxBytes, this.#lifetime.signal)
    this.#pollers.set(address, poller)
    return poller
  }
}

async function decode({ topic, partition, offset }: FetchRequest, data: PartitionData): Promise<Fetched> {
  const position = { topic, partition, offset }
  // A small part of a large response is copied, or it would keep all of it in memory.
  const records = data.records.length < data.records.buffer.byteLength * 0.9 ? Buffer.from(data.records) : data.records
  const { batches, nextOffset } = await decodeBatches(position, records, data.aborted)
  // The poller hands over a batch that is cut short only when the broker had room for all of it.
  if (nextOffset === offset && records.length > 0) throw corruptBatch(position, 'is cut short')
  const bytes = batches.length > 0 ? records.length : 0
  // The broker notes its high watermark before it reads, so the records can be newer.
  const highWatermark = Math.max(data.highWatermark, nextOffset)
  return { topic, partition, offset, batches, nextOffset, highWatermark, bytes }
}
