import { delay, messageOf } from '#core'
import { properties, type Snapshot, Transaction } from '#delta/internal'
import { isLostRace } from '../errors.ts'
import type { SinkParts } from '../mode.ts'
import type { KnownMarks } from './known-marks.ts'

const LOOK_MS = { least: 100, most: 60_000 }
/** Leaves two thirds of the retention for the sink to be stopped in. */
const RENEWAL_AGE = 1 / 3

/**
 * Under `delta.setTransactionRetentionDuration` other engines drop a `txn` that has not been written for that long, and
 * an idle partition would lose its offset. This writes the sink's again before that. It ends with the signal.
 */
export async function keepMarksFresh(parts: SinkParts, known: KnownMarks, signal: AbortSignal): Promise<never> {
  const { spec, host, target } = parts
  for (let retention = Number.POSITIVE_INFINITY; ; ) {
    try {
      const snapshot = await target.latest()
      signal.throwIfAborted()
      if (snapshot) {
        retention = properties.txnRetention(snapshot.definition.configuration)
        await renew(parts, snapshot, Date.now() - retention * RENEWAL_AGE)
        await known.update()
      }
    } catch (error) {
      signal.throwIfAborted()
      if (Number.isFinite(retention) && !isLostRace(error)) {
        const fields = { sink: spec.name, reason: messageOf(error) }
        host.runtime.logger.warn(fields, "Renewing the sink's offsets in Delta failed, and is retried.")
      }
    }
    await delay(Math.min(Math.max(retention / 10, LOOK_MS.least), LOOK_MS.most), signal)
  }
}

async function renew({ spec, target }: SinkParts, snapshot: Snapshot, before: number): Promise<void> {
  const own = snapshot.txns().filter(({ appId }) => target.marks.isOwn(appId))
  const due = own.filter(({ lastUpdated }) => Number(lastUpdated ?? 0) < before)
  if (due.length === 0 || target.log === undefined) return
  const transaction = new Transaction(target.log, snapshot)
  for (const { appId, version } of due) transaction.expectTxn(appId, version).setTxn(appId, version)
  await transaction.commit({
    operation: 'STREAMING UPDATE',
    parameters: { sink: spec.name, renewed: due.length },
    maintain: false,
  })
}
