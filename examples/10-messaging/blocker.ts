import { codec, group, stream } from 'millrace'

export interface Block {
  reason: 'moderator' | 'spam'
  since: number
}

/** Keyed by user. Moderators and the detector both write here, since a table has only one writer. */
export const blockRequests = stream('block-requests', codec.json<{ reason: Block['reason'] } | 'unblock'>())

/** Has an entry for each blocked user. */
export const blocker = group('blocker', { table: codec.json<Block>() }).on(blockRequests, (ctx, request) => {
  if (request === 'unblock') ctx.delete()
  else if (ctx.value() === undefined) ctx.setValue({ reason: request.reason, since: ctx.timestamp })
})
