import { once } from 'node:events'
import { createServer, type IncomingMessage, request } from 'node:http'
import type { AddressInfo } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { s3Settings } from './s3.ts'

/** What to do to one request, instead of passing it and its reply on. */
export type Fault =
  | 'drop-request'
  | 'drop-reply'
  | 'cut-body'
  /** Answers with this status, after passing the request on if `stored`. */
  | { status: number; stored?: boolean }

export type S3Proxy = Awaited<ReturnType<typeof startS3Proxy>>

/** A proxy on loopback in front of the test S3 server, which records requests and injects the faults that `plan` gives. */
export async function startS3Proxy(endpoint: string) {
  const proxy = {
    requests: [] as { method: string; url: string; range: string | undefined }[],
    /** The request is held while a promise is pending. */
    plan: (_request: IncomingMessage): Fault | undefined | Promise<Fault | undefined> => undefined,
  }
  const server = createServer(async (incoming, outgoing) => {
    const { method = '', url = '', headers } = incoming
    proxy.requests.push({ method, url, range: headers.range })
    const planned = proxy.plan(incoming)
    const refuse = (status: number) =>
      outgoing.writeHead(status).end('<Error><Code>Injected</Code><Message>Injected fault</Message></Error>')
    try {
      const body = await buffer(incoming)
      const fault = await planned
      if (fault === 'drop-request') return outgoing.destroy()
      if (typeof fault === 'object' && !fault.stored) return refuse(fault.status)
      // A new connection, because the server may be closing a kept one, which would be a fault that no one planned.
      const upstream = request(endpoint, { method, path: url, headers, agent: false }).end(body)
      const [reply] = (await once(upstream, 'response')) as [IncomingMessage]
      const answer = await buffer(reply)
      if (fault === 'drop-reply') return outgoing.destroy()
      if (typeof fault === 'object') return refuse(fault.status)
      outgoing.writeHead(reply.statusCode ?? 500, reply.headers)
      if (fault === 'cut-body') return outgoing.write(answer.subarray(0, answer.length / 2), () => outgoing.destroy())
      return outgoing.end(answer)
    } catch {
      return outgoing.destroy()
    }
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const stop = () => {
    server.closeAllConnections()
    server.close()
  }
  return Object.assign(proxy, s3Settings(`http://127.0.0.1:${(server.address() as AddressInfo).port}`), { stop })
}
