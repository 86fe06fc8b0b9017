import { performance } from 'node:perf_hooks'
import { setImmediate } from 'node:timers'
import { abortable } from '../util/async.ts'

/** Short enough that commits, heartbeats and queries, which share the thread, are hardly delayed. */
const SLICE_MS = 4

/** Gives a group's tasks turns on the event loop, and none while its pending output is at the limit. */
export class Pacer {
  readonly #full: () => boolean
  readonly #onFull: () => void
  readonly #waiting: (() => void)[] = []
  #sliceEnd = 0
  #scheduled = false

  constructor(full: () => boolean, onFull: () => void) {
    this.#full = full
    this.#onFull = onFull
  }

  /** Whether a task must await `turn` before its next record. */
  due(): boolean {
    return this.#full() || performance.now() > this.#sliceEnd
  }

  turn(signal: AbortSignal): Promise<void> {
    const turn = new Promise<void>((resolve) => this.#waiting.push(resolve))
    this.resume()
    return abortable(turn, signal)
  }

  resume(): void {
    if (this.#scheduled || this.#waiting.length === 0) return
    this.#scheduled = true
    setImmediate(() => {
      this.#scheduled = false
      if (this.#full()) return this.#onFull()
      this.#sliceEnd = performance.now() + SLICE_MS
      this.#waiting.shift()?.()
      this.resume()
    })
  }
}
