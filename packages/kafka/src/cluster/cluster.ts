import type { Logger } from '#core'
import { type Address, bootstrapAddresses, type Settings } from '../config.ts'
import { Lifetime, unlessAborted } from '../lifetime.ts'
import { ConnectionPool } from '../net/pool.ts'
import type { Api } from '../protocol/api.ts'
import type { Whereabouts } from './coordinator.ts'
import { Retrier } from './retrier.ts'
import { Topology } from './topology.ts'

/** What every part of one Log shares. */
export class Cluster {
  readonly settings: Settings
  readonly logger: Logger
  readonly lifetime = new Lifetime()
  readonly pool: ConnectionPool
  readonly topology = new Topology(this)
  readonly #retrier: Retrier
  readonly #groups = new Map<string, Whereabouts>()
  /** Any broker can answer some requests. Staying with one keeps the answers from going back in time. */
  #favourite: Address | undefined
  #favouriteSince = 0
  #turn = 0

  constructor(settings: Settings, logger: Logger) {
    this.settings = settings
    this.logger = logger
    this.pool = new ConnectionPool(settings)
    this.#retrier = new Retrier(logger)
  }

  /** How long a broker may work on a request: it should give up, and say so, before we do. */
  get brokerTimeoutMs(): number {
    return Math.ceil(this.settings.requestTimeout * 0.8)
  }

  retry<T>(signal: AbortSignal, attempt: () => Promise<T>): Promise<T> {
    return this.#retrier.run(signal, attempt)
  }

  prefer(address: Address): void {
    this.#favourite = address
    this.#favouriteSince = performance.now()
  }

  /** One for all of a group's requests, so that offsets are read from the broker that completed the rebalance. */
  whereaboutsOf(group: string): Whereabouts {
    const whereabouts = this.#groups.get(group) ?? { address: undefined }
    this.#groups.set(group, whereabouts)
    return whereabouts
  }

  /** One attempt. After a failure the next goes to another broker, and in turn to the configured addresses. */
  async sendToAny<Request, Response>(api: Api<Request, Response>, request: Request, signal: AbortSignal) {
    this.#rotateFavourite()
    const address = this.#favourite ?? (await this.#nextCandidate(signal))
    try {
      const response = await this.pool.send(address, api, request, signal)
      if (this.#favourite === undefined) this.prefer(address)
      return response
    } catch (error) {
      if (this.#favourite === address && !signal.aborted) this.#favourite = undefined
      throw error
    }
  }

  close(): void {
    this.lifetime.close('Kafka log')
    this.pool.close()
  }

  /** A broker that is cut off from its controller goes on answering, from what it knew. The others do not list it. */
  #rotateFavourite(): void {
    if (this.#favourite === undefined || performance.now() - this.#favouriteSince < this.settings.requestTimeout) return
    const live = this.topology.addresses.sort()
    this.prefer(live[(live.indexOf(this.#favourite) + 1) % live.length] ?? this.#favourite)
  }

  async #nextCandidate(signal: AbortSignal): Promise<Address> {
    const known = this.topology.addresses
    const turn = this.#turn++
    const round = Math.floor(turn / (known.length + 1))
    const address = known[turn % (known.length + 1)]
    if (address !== undefined) return address
    const configured = await unlessAborted(bootstrapAddresses(this.settings), signal)
    return configured[round % configured.length] as Address
  }
}
