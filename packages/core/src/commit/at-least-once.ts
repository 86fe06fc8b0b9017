import { MillraceError } from '../errors.ts'
import { notedOffsets, type Producer, type TransactionalProducer } from '../log/producer.ts'

const OUTPUTS = -1

/**
 * Commits without a transaction, in steps that each wait for the one before: outputs, each changelog, offsets. State
 * that got ahead of its outputs would make a handler skip them when it runs again.
 */
export function atLeastOnce(
  producer: Producer,
  changelogs: readonly string[],
  sessionMs: number,
): TransactionalProducer {
  return {
    async commit(transaction) {
      const { batches, lease } = transaction
      const baseOffsets = batches.map(() => 0)
      for (const step of [OUTPUTS, ...changelogs.keys()]) {
        // Nothing fences these writes, so a member that may have been replaced holds them back itself.
        if (lease.lost || Date.now() - lease.confirmedAt > sessionMs) {
          throw new MillraceError('COMMIT_INTERRUPTED', 'The group has not confirmed this member within its session.')
        }
        const sends = batches.map(async (batch, index) => {
          if (changelogs.indexOf(batch.topic) === step) baseOffsets[index] = await producer.send(batch)
        })
        await Promise.all(sends)
      }
      await lease.commitOffsets(notedOffsets(transaction, baseOffsets))
      return baseOffsets
    },
    close: () => producer.close(),
  }
}
