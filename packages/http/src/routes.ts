import { type Context, Hono } from 'hono'
import {
  type App,
  hasCode,
  KeyFormat,
  keyInsideWindow,
  type Logger,
  MillraceError,
  messageOf,
  preview,
  type View,
} from '#core'
import { toJson } from './json.ts'
import { Refusal } from './refusal.ts'
import { windowPage } from './window-page.ts'

const RETRY_AFTER_SECONDS = '1'

type Status = 200 | 400 | 404 | 405 | 500 | 503

function answer(c: Context, status: Status, body: unknown): Response {
  return c.body(toJson(body), status, {
    'Content-Type': 'application/json',
    'Cache-Control': 'no-store',
    'X-Content-Type-Options': 'nosniff',
    ...(status === 503 ? { 'Retry-After': RETRY_AFTER_SECONDS } : {}),
  })
}

const refuse = (c: Context, status: Status, code: string, message: string): Response =>
  answer(c, status, { error: { code, message } })

const NO_ROUTE = 'There is no such route. Try GET /views/:table/keys/:key.'

function keyOf(c: Context, keys: KeyFormat<unknown>): unknown {
  // The router's own decoding passes malformed escapes on as text, which would be another key.
  const [, , , , ...segments] = new URL(c.req.url).pathname.split('/')
  if (segments.length === 0) throw new Refusal(404, 'UNKNOWN_ROUTE', NO_ROUTE)
  const text = segments.join('/')
  try {
    const key = keys.text.parse(decodeURIComponent(text))
    // Text may parse to what no key can be, as 1e999 does in JSON.
    keys.text.format(key)
    return key
  } catch (error) {
    const problem = `${preview(text)} is not a key of ${c.req.param('table')}: ${messageOf(error)}.`
    throw new Refusal(400, 'INVALID_KEY', problem)
  }
}

export function routes(app: App, views: readonly View<unknown, unknown>[], logger: Logger): Hono {
  const served = new Map(
    views.map((view) => [view.table.name, { view, keys: new KeyFormat(view.table.name, view.table.key) }]),
  )
  const http = new Hono()

  function viewOf(c: Context) {
    const name = c.req.param('table') ?? ''
    const table = served.get(name)
    if (table) return table
    throw new Refusal(404, 'UNKNOWN_VIEW', `No view of ${preview(name)} is served here.`)
  }

  http.get('/healthz', (c) => {
    const { state } = app.status()
    return answer(c, state === 'failed' ? 503 : 200, { state })
  })

  http.get('/readyz', (c) => {
    const { state } = app.status()
    const ready = state === 'running' && views.every((view) => view.ready)
    return answer(c, ready ? 200 : 503, { state, ready })
  })

  http.get('/views/:table/keys/*', async (c) => {
    const { view, keys } = viewOf(c)
    const key = keyOf(c, keys)
    const value = await view.get(key)
    if (value !== undefined) return answer(c, 200, value)
    return refuse(c, 404, 'KEY_NOT_FOUND', `${view.table.name} has no key ${preview(keys.text.format(key))}.`)
  })

  http.get('/views/:table/windows/*', async (c) => {
    const { view } = viewOf(c)
    const { name, key: codec } = view.table
    const inner = keyInsideWindow(codec)
    if (!inner) throw new Refusal(404, 'UNKNOWN_ROUTE', `${name} holds no windows. Try GET /views/:table/keys/:key.`)
    return answer(c, 200, await windowPage(view, keyOf(c, new KeyFormat(name, inner)), new URL(c.req.url).searchParams))
  })

  http.notFound((c) => {
    if (c.req.method === 'GET' || c.req.method === 'HEAD') {
      return refuse(c, 404, 'UNKNOWN_ROUTE', NO_ROUTE)
    }
    c.header('Allow', 'GET, HEAD')
    return refuse(c, 405, 'METHOD_NOT_ALLOWED', 'Views are read-only. Use GET.')
  })

  http.onError((error, c) => {
    if (error instanceof Refusal) return refuse(c, error.status, error.code, error.message)
    if (hasCode(error, 'NOT_READY', 'INVALID_STATE')) return refuse(c, 503, 'NOT_READY', error.message)
    logger.error({ err: error, path: c.req.path }, `A request failed: ${error.message}`)
    // The cause may quote stored data or a path, so it stays in the log.
    return refuse(c, 500, error instanceof MillraceError ? error.code : 'INTERNAL', "The app's log has the cause.")
  })
  return http
}
