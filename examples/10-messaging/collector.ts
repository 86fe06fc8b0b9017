import { codec, group } from 'millrace'
import { delivered, type Message } from './messages.ts'

export const FEED_LENGTH = 5

/** Keeps each user's feed, newest first. */
export const collector = group('collector', { table: codec.json<Message[]>() }).on(delivered, (ctx, message) => {
  ctx.setValue([message, ...(ctx.value() ?? [])].slice(0, FEED_LENGTH))
})
