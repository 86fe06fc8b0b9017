import { hasCode } from '#core'
import type { Address, Settings } from '../config.ts'
import { onAbort } from '../lifetime.ts'
import type { Api } from '../protocol/api.ts'
import { PassingFault } from '../protocol/faults.ts'
import { Connection } from './connection.ts'

/** A token can expire on its way, and a starting broker may not know every user yet. */
const REFUSAL_GRACE_MS = 15_000

/**
 * Lends each request a connection of its own. A broker serves one request of a connection at a time, so on a shared one
 * a heartbeat or a commit would wait behind a long poll or a join. Callers keep their own concurrency small.
 */
export class ConnectionPool {
  readonly #settings: Settings
  readonly #idle = new Map<Address, Connection[]>()
  readonly #refusedSince = new Map<Address, number>()
  #credentialsWorked = false

  constructor(settings: Settings) {
    this.#settings = settings
  }

  /** One attempt. Aborting it closes its connection. */
  async send<Request, Response>(
    address: Address,
    api: Api<Request, Response>,
    request: Request,
    signal: AbortSignal,
    timeoutMs = this.#settings.requestTimeout,
  ): Promise<Response> {
    signal.throwIfAborted()
    const idle = this.#takeIdle(address)
    const connection = idle ?? new Connection(address, this.#settings)
    const close = () => connection.close()
    const detach = onAbort(signal, close)
    try {
      if (!idle) await connection.open()
      const response = await connection.send(api, request, timeoutMs)
      signal.throwIfAborted()
      this.#idleAt(address).push(connection)
      this.#credentialsWorked = true
      if (!idle) this.#refusedSince.delete(address)
      return response
    } catch (error) {
      close()
      signal.throwIfAborted()
      // Whatever broke this connection has probably broken the idle ones, and each would take a timeout to show it.
      if (idle) this.#closeIdle(address)
      throw this.#withGrace(address, error)
    } finally {
      detach()
    }
  }

  /** Connections in use close with their requests' signals. */
  close(): void {
    for (const address of this.#idle.keys()) this.#closeIdle(address)
  }

  #idleAt(address: Address): Connection[] {
    const idle = this.#idle.get(address) ?? []
    this.#idle.set(address, idle)
    return idle
  }

  /** The last one used, so that a surplus stays idle and closes. */
  #takeIdle(address: Address): Connection | undefined {
    const idle = this.#idleAt(address)
    for (let connection = idle.pop(); connection; connection = idle.pop()) {
      if (connection.usable) return connection
      connection.close()
    }
    return undefined
  }

  #closeIdle(address: Address): void {
    for (const connection of this.#idleAt(address).splice(0)) connection.close()
  }

  #withGrace(address: Address, error: unknown): unknown {
    if (!this.#credentialsWorked || !hasCode(error, 'AUTHENTICATION_FAILED')) return error
    const now = Date.now()
    const since = this.#refusedSince.get(address) ?? now
    if (now - since > REFUSAL_GRACE_MS) return error
    this.#refusedSince.set(address, since)
    return new PassingFault(error.message, 'refresh', undefined, error)
  }
}
