import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import {
  type App,
  checkOptions,
  isObject,
  isTable,
  listOf,
  MillraceError,
  messageOf,
  preview,
  type ServiceHost,
  serviceHost,
  someText,
  type View,
  wholeNumber,
} from '#core'
import { routes } from './routes.ts'

export interface ServeOptions {
  /** Default 8080. With 0 the system picks a free one. */
  readonly port?: number
  /** Default `127.0.0.1`. */
  readonly host?: string
  /** Only these are reachable. */
  readonly views?: readonly View<unknown, unknown>[]
}

export interface Server {
  /** Such as `http://127.0.0.1:8080`, once the server listens. */
  readonly url: Promise<string>
  /** The app does this itself when it stops. */
  close(): Promise<void>
}

/** How long a request under way may delay closing. */
const CLOSE_GRACE_MS = 1000

const rules = {
  port: wholeNumber(0, 65_535),
  host: someText,
  views: listOf('views from app.view()', (view) => isObject(view) && isTable(view.table) && 'get' in view),
}

/** Listens at once, so that health checks are answered while the app starts. Failing to listen stops the app. */
export function serve(app: App, options: ServeOptions = {}): Server {
  const owner = (app as { [serviceHost]?: ServiceHost } | undefined)?.[serviceHost]
  if (!owner) throw new MillraceError('INVALID_ARGUMENT', `serve takes an app from createApp, not ${preview(app)}.`)
  checkOptions('serve', options, rules)
  const { port = 8080, host = '127.0.0.1', views = [] } = options

  const { fetch } = routes(app, views, owner.logger)
  // `hostname` stands in for the Host header, which load balancers' HTTP/1.0 health checks leave out.
  const server = createServer(getRequestListener(fetch, { hostname: 'localhost', overrideGlobalObjects: false }))
  const url = once(server, 'listening').then(
    () => {
      const { address, family, port: bound } = server.address() as AddressInfo
      return `http://${family === 'IPv6' ? `[${address}]` : address}:${bound}`
    },
    (cause) => {
      const problem = `Cannot listen on ${host} port ${port}: ${messageOf(cause)}. Choose another port or host.`
      throw new MillraceError('INVALID_ARGUMENT', problem, { cause })
    },
  )
  const close = async (): Promise<void> => {
    await url.catch(() => {})
    const timer = setTimeout(() => server.closeAllConnections(), CLOSE_GRACE_MS)
    await new Promise((resolve) => server.close(resolve))
    clearTimeout(timer)
  }
  owner.attach({ ready: url, close })
  server.listen(port, host)
  return { url, close }
}
