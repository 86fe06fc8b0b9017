import { hasCode, type Position } from '#core'
import type { Offsets } from '../admin/offsets.ts'
import { lastOffsetOf, splitBatches } from '../batch/decode.ts'
import type { Stamp } from '../batch/encode.ts'
import * as at from '../batch/layout.ts'
import type { Cluster } from '../cluster/cluster.ts'
import { sendFetch } from '../fetch/fetch-request.ts'
import { check, PassingFault } from '../protocol/faults.ts'
import { Fetch, READ_UNCOMMITTED } from '../protocol/record-apis.ts'

const LIMITS = { isolation: READ_UNCOMMITTED, maxWaitMs: 0, maxBytes: 4 * 2 ** 20 }

/**
 * Looks in the log, from `from` on, for a batch that was sent and not answered, and gives its offset.
 *
 * A broker spots a resent batch only while it remembers the producer, and it dates that memory by the records' own
 * timestamps: after records that are a day old it forgets within minutes, or at its next start.
 */
export async function findWritten(
  cluster: Cluster,
  offsets: Offsets,
  from: Position,
  stamp: Stamp,
  signal: AbortSignal,
): Promise<number | undefined> {
  const [start, end] = await Promise.all([offsets.start(from, signal), offsets.highWatermark(from, signal)])
  try {
    for (let offset = Math.max(from.offset, start); offset < end; ) {
      const batches = await readBatches(cluster, { ...from, offset }, signal)
      const found = batches.find((batch) => hasStamp(batch, stamp))
      if (found) return at.readLong(found, at.BASE_OFFSET)
      const last = batches.at(-1)
      if (last === undefined) break
      offset = Math.max(offset, lastOffsetOf(last)) + 1
    }
  } catch (error) {
    // A client that may only write is left with the broker's memory.
    if (!hasCode(error, 'NOT_AUTHORIZED', 'OFFSET_OUT_OF_RANGE')) throw error
  }
  return undefined
}

function readBatches(cluster: Cluster, position: Position, signal: AbortSignal): Promise<Buffer[]> {
  return cluster.retry(signal, () =>
    cluster.topology.atLeader(position, signal, async ({ address, epoch, topicId }) => {
      const [data] = await sendFetch(cluster, address, [{ ...position, topicId, leaderEpoch: epoch }], LIMITS, signal)
      if (data === undefined) throw new PassingFault(`${address} is throttling this client.`, 'retry')
      check(Fetch, data.errorCode, position)
      return [...splitBatches(data.records)].filter((batch) => batch.length >= at.RECORDS)
    }),
  )
}

const hasStamp = (batch: Buffer, { producerId, epoch, sequence }: Stamp): boolean =>
  batch.readBigInt64BE(at.PRODUCER_ID) === producerId &&
  batch.readInt16BE(at.PRODUCER_EPOCH) === epoch &&
  batch.readInt32BE(at.BASE_SEQUENCE) === sequence
