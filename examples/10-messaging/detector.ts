import { codec, group } from 'millrace'
import { blockRequests } from './blocker.ts'
import { sent } from './messages.ts'

/** A user is blocked who has sent this many, and more than `MAX_SENT_PER_RECEIVED` for each one received. */
export const MIN_SENT = 20
export const MAX_SENT_PER_RECEIVED = 4

const NONE = { sent: 0, received: 0 }

/** Counts what each user sends and receives, and asks for a block of one whom hardly anybody answers. */
export const detector = group('detector', {
  table: codec.json<typeof NONE>(),
  loop: codec.json<{ from: string }>(),
  outputs: [blockRequests],
})
  .on(sent, (ctx, { from, to }) => {
    // A handler may change only its own key's entry, so the recipient's count goes round the loop.
    if (to !== from) ctx.loopback(to, { from })
    const before = ctx.value() ?? NONE
    const counts = { ...before, sent: before.sent + 1 }
    if (counts.sent >= MIN_SENT && counts.sent > counts.received * MAX_SENT_PER_RECEIVED) {
      ctx.emit(blockRequests, ctx.key, { reason: 'spam' })
      // Otherwise a user whom a moderator unblocks would be blocked again by the next message.
      ctx.delete()
    } else ctx.setValue(counts)
  })
  .onLoop((ctx) => {
    const before = ctx.value() ?? NONE
    ctx.setValue({ ...before, received: before.received + 1 })
  })
