import { abortable, Outbox, type Producer } from '#core'
import { compareStored } from '#delta/internal'
import type { Candidate } from './candidates.ts'

const BYTES_PER_SEND = 4 * 1024 * 1024

/** The best candidate of each key among those that are sent together. */
export class Shortlist {
  /** Roughly what it holds. */
  bytes = 0
  readonly #best = new Map<string, Candidate>()

  offer(candidate: Candidate): void {
    const rival = this.#best.get(candidate.key)
    if (rival && compareStored(candidate.rank, rival.rank) < 0) return
    this.#best.set(candidate.key, candidate)
    this.bytes += candidate.record.valueLength - (rival?.record.valueLength ?? -candidate.record.keyLength)
  }

  /** Resolves once the log has them all, and leaves the list empty. */
  async send(producer: Producer, signal: AbortSignal): Promise<void> {
    const outbox = new Outbox()
    const flush = () => abortable(Promise.all(outbox.take().map((batch) => producer.send(batch))), signal)
    signal.throwIfAborted()
    for (const { record } of this.#best.values()) {
      outbox.add(record)
      if (outbox.bytes >= BYTES_PER_SEND) await flush()
    }
    await flush()
    this.#best.clear()
    this.bytes = 0
  }
}
