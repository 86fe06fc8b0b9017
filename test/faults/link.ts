import { type ApiName, type Held, KafkaProxy } from '../support/kafka/proxy.ts'

export interface Moment {
  api: ApiName
  side: 'request' | 'reply'
}

/** One process's way to the cluster, through a proxy for each broker, so that a fault can strike it alone. */
export class Link {
  readonly proxies: KafkaProxy[]
  /** The proxy's address for each broker's. */
  readonly detours: Record<string, string>

  private constructor(brokers: string[], proxies: KafkaProxy[]) {
    this.proxies = proxies
    this.detours = Object.fromEntries(brokers.map((broker, index) => [broker, proxies[index].address]))
  }

  static async open(brokers: string[]): Promise<Link> {
    return new Link(brokers, await Promise.all(brokers.map((broker) => KafkaProxy.start(broker))))
  }

  /** Stops the next such frame, whichever broker it is for. Undefined if none comes in time. */
  catchOne({ api, side }: Moment, limitMs: number): Promise<Held | undefined> {
    return new Promise((resolve) => {
      let open = true
      const settle = (held?: Held) => {
        if (open) resolve(held)
        else held?.release()
        open = false
      }
      setTimeout(settle, limitMs).unref()
      for (const proxy of this.proxies)
        (side === 'request' ? proxy.holdRequest(api) : proxy.holdReply(api)).then(settle)
    })
  }

  /** Stops every such request, until the function that it gives is called. */
  holdAll(api: ApiName): () => void {
    let holding = true
    const held: Held[] = []
    const trap = async (proxy: KafkaProxy) => {
      while (holding) {
        const request = await proxy.holdRequest(api)
        if (holding) held.push(request)
        else request.release()
      }
    }
    for (const proxy of this.proxies) trap(proxy)
    return () => {
      holding = false
      for (const request of held) request.release()
    }
  }

  heal(): void {
    for (const proxy of this.proxies) proxy.heal()
  }

  async close(): Promise<void> {
    await Promise.all(this.proxies.map((proxy) => proxy.close()))
  }
}
