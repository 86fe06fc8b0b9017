import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'

const API_KEYS = {
  Produce: 0,
  Fetch: 1,
  ListOffsets: 2,
  Metadata: 3,
  OffsetCommit: 8,
  OffsetFetch: 9,
  FindCoordinator: 10,
  JoinGroup: 11,
  Heartbeat: 12,
  LeaveGroup: 13,
  SyncGroup: 14,
  InitProducerId: 22,
  AddPartitionsToTxn: 24,
  AddOffsetsToTxn: 25,
  EndTxn: 26,
  TxnOffsetCommit: 28,
}

export type ApiName = keyof typeof API_KEYS

export interface TrapOptions {
  /** Catches only a request whose bytes hold this text, such as a topic, group or client id. */
  containing?: string
}

/** One frame that the proxy has stopped. Those behind it on its connection wait, as they would in TCP. */
export interface Held {
  /** With its four-byte length. */
  readonly frame: Buffer
  /** Delivers it, or other bytes in its place. A request reaches the broker even if its client has gone. */
  release(replacement?: Buffer): void
  /** Delivers a request, and resolves once the broker has answered it. */
  releaseAndAwaitReply(): Promise<void>
  /** Loses it, and cuts its connection. */
  drop(): void
}

interface Trap extends TrapOptions {
  readonly apiKey: number
  readonly side: 'request' | 'reply'
  readonly spring: (held: Held) => void
}

/** A loopback proxy for one plaintext Kafka listener. */
export class KafkaProxy {
  /** Added to every frame, each way. */
  delayMs = 0
  /** While true, connections stay open and every byte is lost. A connection that lost any passes nothing more. */
  swallowing = false
  /** While true, new connections are closed at once. */
  refusing = false
  /** The address that clients use. */
  address = ''
  /** How many connections have come so far. */
  connections = 0
  readonly #server = createServer({ allowHalfOpen: true }, (client) => this.#serve(client))
  readonly #target: string
  readonly #sockets = new Set<Socket>()
  readonly #traps: Trap[] = []
  readonly #counts = new Map<number, number>()

  private constructor(target: string) {
    this.#target = target
  }

  static async start(target: string): Promise<KafkaProxy> {
    const proxy = new KafkaProxy(target)
    await once(proxy.#server.listen(0, '127.0.0.1'), 'listening')
    proxy.address = `127.0.0.1:${(proxy.#server.address() as AddressInfo).port}`
    return proxy
  }

  get openSockets(): number {
    return this.#sockets.size
  }

  /** How many requests of this kind have come so far. */
  count(api: ApiName): number {
    return this.#counts.get(API_KEYS[api]) ?? 0
  }

  /** Stops the next such request before the broker sees it. */
  holdRequest(api: ApiName, options?: TrapOptions): Promise<Held> {
    return new Promise((spring) => this.#traps.push({ ...options, apiKey: API_KEYS[api], side: 'request', spring }))
  }

  /** Lets the next such request through, and stops its reply. */
  holdReply(api: ApiName, options?: TrapOptions): Promise<Held> {
    return new Promise((spring) => this.#traps.push({ ...options, apiKey: API_KEYS[api], side: 'reply', spring }))
  }

  async dropRequest(api: ApiName, options?: TrapOptions): Promise<void> {
    const held = await this.holdRequest(api, options)
    held.drop()
  }

  async dropReply(api: ApiName, options?: TrapOptions): Promise<void> {
    const held = await this.holdReply(api, options)
    held.drop()
  }

  /** Breaks every open connection. */
  cut(): void {
    for (const socket of this.#sockets) socket.destroy()
  }

  /** Forgets the traps that have not sprung, and ends every fault. */
  heal(): void {
    this.#traps.length = 0
    this.delayMs = 0
    this.swallowing = false
    this.refusing = false
  }

  async close(): Promise<void> {
    const closed = once(this.#server.close(), 'close')
    this.cut()
    await closed
  }

  #serve(client: Socket): void {
    this.connections++
    if (this.refusing) return void client.destroy()
    const [host, port] = this.#target.split(':')
    const broker = connect({ host, port: Number(port), allowHalfOpen: true })
    const replyTraps = new Map<number, Trap>()
    this.#relay(client, broker, (request) => {
      const apiKey = request.readInt16BE(4)
      this.#counts.set(apiKey, (this.#counts.get(apiKey) ?? 0) + 1)
      const index = this.#traps.findIndex((trap) => trap.apiKey === apiKey && request.includes(trap.containing ?? ''))
      const [trap] = index < 0 ? [] : this.#traps.splice(index, 1)
      if (trap?.side !== 'reply') return trap
      replyTraps.set(request.readInt32BE(8), trap)
      return undefined
    })
    this.#relay(broker, client, (reply) => replyTraps.get(reply.readInt32BE(4)))
  }

  #relay(from: Socket, to: Socket, trapFor: (frame: Buffer) => Trap | undefined): void {
    this.#sockets.add(from)
    let turn: Promise<unknown> = Promise.resolve()
    let broken = false
    const forward = async (frame: Buffer, dueAt: number, trap: Trap | undefined) => {
      if (dueAt > Date.now()) await new Promise((resolve) => setTimeout(resolve, dueAt - Date.now()))
      const bytes = trap ? await hold(frame, trap, to) : frame
      if (bytes === undefined) for (const socket of [from, to]) socket.destroy()
      else if (to.writable) to.write(bytes)
    }
    const split = frameSplitter((frame) => {
      const dueAt = Date.now() + this.delayMs
      const trap = trapFor(frame)
      turn = turn.then(() => forward(frame, dueAt, trap))
    })
    from.setNoDelay(true)
    from.on('data', (chunk) => {
      broken ||= this.swallowing
      if (!broken) split(chunk)
    })
    from.on('error', () => {})
    from.on('end', () => from.destroy())
    from.on('close', () => {
      this.#sockets.delete(from)
      turn = turn.then(() => to.end())
    })
  }
}

/** Gives what to deliver, or `undefined` to drop the frame. */
function hold(frame: Buffer, trap: Trap, to: Socket): Promise<Buffer | undefined> {
  return new Promise((resolve) =>
    trap.spring({
      frame,
      release: (replacement) => resolve(replacement ?? frame),
      async releaseAndAwaitReply() {
        resolve(frame)
        await once(to, 'data')
      },
      drop: () => resolve(undefined),
    }),
  )
}

function frameSplitter(onFrame: (frame: Buffer) => void): (chunk: Buffer) => void {
  let chunks: Buffer[] = []
  let length = 0
  let needed = 4
  return (chunk) => {
    chunks.push(chunk)
    length += chunk.length
    if (length < needed) return
    let rest = Buffer.concat(chunks)
    for (;;) {
      needed = rest.length < 4 ? 4 : 4 + rest.readUInt32BE(0)
      if (rest.length < needed) break
      onFrame(rest.subarray(0, needed))
      rest = rest.subarray(needed)
    }
    chunks = [rest]
    length = rest.length
  }
}
