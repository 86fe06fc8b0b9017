import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { setTimeout as delay } from 'node:timers/promises'

const ANSWER_MS = 100

/** A slow payment service on loopback. It takes its first charge and never answers. */
export async function startBank() {
  const charges = new Map<string, number>()
  const calls = { all: 0, open: 0, mostAtOnce: 0 }
  const server = createServer(async (request, response) => {
    const first = calls.all++ === 0
    const cents = await text(request).catch(() => undefined)
    if (cents !== undefined) charges.set(String(request.headers['idempotency-key']), Number(cents))
    if (first) return
    calls.mostAtOnce = Math.max(calls.mostAtOnce, ++calls.open)
    await delay(ANSWER_MS)
    calls.open--
    response.writeHead(204).end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    charges,
    calls,
    close: () => server.close().closeAllConnections(),
  }
}
