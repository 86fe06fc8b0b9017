import type { Log } from '../log/log.ts'
import type { Fetched, FetchRequest, Reader } from '../log/reader.ts'
import type { Pause } from '../observe/pause.ts'
import { abortable, childController, ignore } from '../util/async.ts'
import { Condition } from '../util/condition.ts'
import { type Stall, StallWatch } from './stall.ts'

/** A response is a small part of the buffer, so that a few stuck partitions do not starve the rest. */
const RESPONSES_PER_BUFFER = 8
const CALLED_OFF = new Error('the fetch buffer is full, or the reader is paused')

/**
 * A reader's way past the limit. One that merges partitions cannot use what it holds of one until it has seen the
 * other, so with a full buffer it would wait for ever. That adds at most one fetch for each partition.
 */
export interface Demand {
  readonly urgent: boolean
  /** Whether the reader expects more records, so that an empty answer would be news to it. */
  readonly behind: boolean
  /** Set by the fetcher, and called when `urgent` turns true. */
  onUrgent: (() => void) | undefined
}

/** Fetches partitions ahead of need, within one limit on the bytes that wait to be used. */
export class Fetcher {
  readonly #reader: Reader
  readonly #limit: number
  readonly #room = new Condition()
  readonly #asking = new Map<AbortController, Demand | undefined>()
  readonly #watches = new Set<StallWatch>()
  readonly #closed = childController()
  readonly #pause: Pause | undefined
  #buffered = 0

  constructor(log: Log, limitBytes: number, pause?: Pause) {
    this.#reader = log.reader({ maxBytes: Math.ceil(limitBytes / RESPONSES_PER_BUFFER) })
    this.#limit = limitBytes
    this.#pause = pause
    pause?.onChange(() => {
      if (pause.since === undefined) this.#room.changed()
      else for (const asking of this.#asking.keys()) asking.abort(CALLED_OFF)
    }, this.#closed.signal)
  }

  get bufferedBytes(): number {
    return this.#buffered
  }

  /** The partitions that are followed and have stood still for a while, through no fault of their reader. */
  stalls(): Stall[] {
    return [...this.#watches].flatMap((watch) => watch.stall ?? [])
  }

  /**
   * Hands `take` each fetch in order, one ahead of the one in use. `prepare` is awaited before `take`. It ends only by
   * rejecting: when the signal aborts, or the reader, `prepare` or `take` fails.
   */
  async follow(
    start: FetchRequest,
    signal: AbortSignal,
    prepare: (fetched: Fetched, signal: AbortSignal) => Promise<void>,
    take: (fetched: Fetched) => Promise<void>,
    demand?: Demand,
  ): Promise<never> {
    const mayAsk = () => this.#pause?.since === undefined && (!this.#full() || demand?.urgent === true)
    if (demand) demand.onUrgent = () => this.#room.changed()
    const scope = childController(signal)
    let asking = childController(scope.signal)
    let request = start
    let atEnd = false
    let inUse: Promise<void> = Promise.resolve()
    const watch = new StallWatch(start)
    this.#watches.add(watch)
    try {
      for (;;) {
        watch.waitsFor('buffer')
        while (!mayAsk()) await this.#room.until(mayAsk, scope.signal)
        if (asking.signal.aborted) asking = childController(scope.signal)
        watch.waitsFor('broker')
        const fetched = await this.#ask(request, asking, demand, demand && atEnd ? patience(watch, demand) : undefined)
        if (fetched === undefined) continue
        request = { ...request, offset: fetched.nextOffset }
        atEnd = fetched.nextOffset >= fetched.highWatermark
        watch.got(fetched)
        const prepared = prepare(fetched, scope.signal).then(() => {
          watch.waitsFor(undefined)
          scope.signal.throwIfAborted()
        })
        const taken = prepared.then(() => take(fetched)).finally(() => this.#release(fetched, watch))
        taken.catch((error) => scope.abort(error))
        await abortable(Promise.all([prepared, inUse]), scope.signal)
        inUse = taken.catch(ignore)
      }
    } finally {
      this.#watches.delete(watch)
      scope.abort()
    }
  }

  close(): Promise<void> {
    this.#closed.abort()
    return this.#reader.close()
  }

  #full(): boolean {
    return this.#buffered >= this.#limit
  }

  async #ask(
    request: FetchRequest,
    asking: AbortController,
    demand: Demand | undefined,
    keepWaiting: (() => boolean) | undefined,
  ): Promise<Fetched | undefined> {
    asking.signal.throwIfAborted()
    this.#asking.set(asking, demand)
    try {
      const fetched = await this.#reader.fetch(request, asking.signal, keepWaiting)
      this.#buffered += fetched.bytes
      // Calls that already wait would all be answered in turn, however many partitions there are.
      if (this.#full()) for (const [other, need] of this.#asking) if (!need?.urgent) other.abort(CALLED_OFF)
      return fetched
    } catch (error) {
      if (error === CALLED_OFF) return undefined
      throw error
    } finally {
      this.#asking.delete(asking)
    }
  }

  #release(fetched: Fetched, watch: StallWatch): void {
    watch.released()
    this.#buffered -= fetched.bytes
    this.#room.changed()
  }
}

/**
 * Each answer costs CPU, so a task that knows it is at the end hears nothing more of a quiet input. Sinks and table
 * copies take every empty answer, since it dates what they hold.
 */
function patience(watch: StallWatch, demand: Demand): () => boolean {
  return () => {
    watch.waitsFor('broker')
    return !demand.urgent && !demand.behind
  }
}
