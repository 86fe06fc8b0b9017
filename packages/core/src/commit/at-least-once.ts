import { MillraceError } from '../errors.ts'
import type { Producer, TransactionalProducer } from '../log/producer.ts'

/** Commits without a transaction: the offsets follow the acknowledgement of every record, so they never pass one. */
export function atLeastOnce(producer: Producer, sessionTimeoutMs: number): TransactionalProducer {
  return {
    async commit({ batches, offsets, lease }) {
      // Nothing fences these writes, so a member that may have been replaced holds them back itself.
      if (lease.lost || Date.now() - lease.confirmedAt > sessionTimeoutMs) {
        throw new MillraceError('COMMIT_INTERRUPTED', 'The group has not confirmed this member within its session.')
      }
      const baseOffsets = await Promise.all(batches.map((batch) => producer.send(batch)))
      await lease.commitOffsets(offsets)
      return baseOffsets
    },
    close: () => producer.close(),
  }
}
