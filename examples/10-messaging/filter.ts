import { group } from 'millrace'
import { blocker } from './blocker.ts'
import { delivered, sent } from './messages.ts'
import { translate, translator } from './translator.ts'

/**
 * Drops what blocked users send, and translates the rest. Blocks are keyed by user, as the input is, so a join reads
 * them. The dictionary is keyed by word, so it takes a lookup, and every instance holds all of it.
 */
export const filter = group('filter', {
  joins: [blocker.table],
  lookups: [translator.table],
  outputs: [delivered],
}).on(sent, (ctx, message) => {
  if (ctx.join(blocker.table)) return
  const text = translate(message.text, (entry) => ctx.lookup(translator.table, entry))
  ctx.emit(delivered, message.to, { ...message, text })
})
