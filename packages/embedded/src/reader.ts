import { type Fetched, type FetchRequest, MillraceError, type Reader } from '#core'
import type { Lifetime } from './lifetime.ts'
import type { Partition } from './partition.ts'
import type { LogState } from './state.ts'

const LONG_POLL_MS = 1000

export class EmbeddedReader implements Reader {
  readonly #state: LogState
  readonly #life: Lifetime
  readonly #maxBytes: number
  readonly #patient: boolean
  #reading: Promise<unknown> = Promise.resolve()

  constructor(state: LogState, life: Lifetime, { maxBytes, patient }: { maxBytes: number; patient: boolean }) {
    this.#state = state
    this.#life = life
    this.#maxBytes = maxBytes
    this.#patient = patient
  }

  async fetch(request: FetchRequest, signal: AbortSignal): Promise<Fetched> {
    this.#life.check(signal)
    const { topic, partition, offset, topicId } = request
    const source = this.#state.partition(request)
    if (this.#state.topics.get(topic)?.description.id !== topicId) {
      throw new MillraceError('TOPIC_GONE', `Topic ${topic} was deleted and created again.`, { topic, partition })
    }
    checkRange(source, offset)
    if (offset === source.end) await this.#arrival(source, signal)
    const { batches, nextOffset } = await this.#life.during(this.#readInTurn(source, offset, signal), signal)
    // A trim during the wait may have taken records that the slice then lacks.
    checkRange(source, offset)
    const bytes = batches.reduce((sum, batch) => sum + batch.size, 0)
    return { topic, partition, offset, batches, nextOffset, highWatermark: source.end, bytes }
  }

  async close(): Promise<void> {
    this.#life.close()
  }

  /** One read at a time, so that memory does not grow with partitions and a caller can withdraw its waiting calls. */
  #readInTurn(source: Partition, offset: number, signal: AbortSignal): ReturnType<Partition['read']> {
    const read = this.#reading.then(() => {
      this.#life.check(signal)
      checkRange(source, offset)
      return source.read(offset, this.#maxBytes)
    })
    this.#reading = read.catch(() => {})
    return read
  }

  async #arrival({ watchers }: Partition, signal: AbortSignal): Promise<void> {
    let wake = () => {}
    const woken = new Promise<void>((resolve) => {
      wake = resolve
    })
    const timer = this.#patient ? undefined : setTimeout(wake, LONG_POLL_MS)
    watchers.add(wake)
    try {
      await this.#life.during(woken, signal)
    } finally {
      clearTimeout(timer)
      watchers.delete(wake)
    }
  }
}

function checkRange({ topic, partition, start, end }: Partition, offset: number): void {
  if (offset >= start && offset <= end) return
  throw new MillraceError(
    'OFFSET_OUT_OF_RANGE',
    `Offset ${offset} is outside ${topic} partition ${partition}, which runs from ${start} to ${end}.`,
    { topic, partition, offset },
  )
}
