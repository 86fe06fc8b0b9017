import { type Context, Hono } from 'hono'
import { bodyLimit } from 'hono/body-limit'
import { HTTPException } from 'hono/http-exception'
import { type Emitter, MillraceError, type View } from 'millrace'
import { z } from 'zod'
import type { blockRequests } from './blocker.ts'
import type { Message, sent } from './messages.ts'
import { entryFor, isWord, type translations } from './translator.ts'

export interface Parts {
  readonly messages: Emitter<typeof sent>
  readonly blocks: Emitter<typeof blockRequests>
  readonly words: Emitter<typeof translations>
  readonly feeds: View<Message[]>
}

const MAX_BODY_BYTES = 16_384
const aUser = z.string().regex(/^[\w-]{1,64}$/, 'A user id is 1 to 64 letters, digits, dashes and underscores')
const aWord = z.string().max(64).refine(isWord, 'Give one word, of letters and digits')
// The two limits keep a full feed well within a record's size, even when every word is translated.
const someText = (max: number) =>
  z
    .string()
    .min(1)
    .max(max)
    .regex(/^\P{Cs}*$/u, 'Give well-formed Unicode')
const aMessage = z.object({ to: aUser, text: someText(500) })
const aTranslation = z.object({ translation: someText(64) })

function checked<T>(schema: z.ZodType<T>, given: unknown): T {
  const result = schema.safeParse(given)
  if (result.success) return result.data
  throw new HTTPException(400, { message: z.prettifyError(result.error) })
}

async function bodyOf<T>(c: Context, schema: z.ZodType<T>): Promise<T> {
  // A page on another site can post text to this port, but not JSON.
  if (!c.req.header('content-type')?.startsWith('application/json')) {
    throw new HTTPException(415, { message: 'Send the body as application/json' })
  }
  const body = await c.req.json().catch(() => {
    throw new HTTPException(400, { message: 'The body is not JSON' })
  })
  return checked(schema, body)
}

const userOf = (c: Context): string => checked(aUser, c.req.param('user'))
const wordOf = (c: Context): string => entryFor(checked(aWord, c.req.param('word')))

/** A write answers 202 once the log has its record: the groups act on it a moment later. Nobody is authenticated. */
export function service({ messages, blocks, words, feeds }: Parts): Hono {
  const accept = async (c: Context, written: Promise<unknown>) => {
    await written
    return c.body(null, 202)
  }
  const tooLarge = (c: Context) => c.json({ error: `The body is over ${MAX_BODY_BYTES} bytes` }, 413)
  return new Hono()
    .use(bodyLimit({ maxSize: MAX_BODY_BYTES, onError: tooLarge }))
    .post('/users/:user/messages', async (c) => {
      const from = userOf(c)
      return accept(c, messages.emit(from, { from, ...(await bodyOf(c, aMessage)) }))
    })
    .get('/users/:user/feed', async (c) => c.json((await feeds.get(userOf(c))) ?? []))
    .put('/blocks/:user', (c) => accept(c, blocks.emit(userOf(c), { reason: 'moderator' })))
    .delete('/blocks/:user', (c) => accept(c, blocks.emit(userOf(c), 'unblock')))
    .put('/words/:word', async (c) => accept(c, words.emit(wordOf(c), (await bodyOf(c, aTranslation)).translation)))
    .delete('/words/:word', (c) => accept(c, words.delete(wordOf(c))))
    .onError((error, c) => {
      if (error instanceof HTTPException) return c.json({ error: error.message }, error.status)
      const passing = error instanceof MillraceError && ['NOT_READY', 'INVALID_STATE'].includes(error.code)
      if (passing) return c.json({ error: error.message }, 503)
      console.error(error)
      return c.json({ error: 'The service failed' }, 500)
    })
}
