import type { FixedWindowOptions, Lateness, WindowSpan } from '../definitions/windows.ts'
import type { Effects } from '../state/effects.ts'
import type { InternalTimer } from '../timers/timer-kind.ts'
import type { Closing } from './closing.ts'
import type { Slot, WindowStore } from './window-store.ts'
import type { Moment, Update, Windows } from './windows.ts'

/** Tumbling and hopping windows. */
export class FixedWindows implements Windows {
  readonly timers: readonly InternalTimer[] = []
  readonly #name: string
  readonly #sizeMs: number
  readonly #advanceMs: number
  readonly #offsetMs: number
  readonly #store: WindowStore
  readonly #closing: Closing

  constructor(name: string, options: FixedWindowOptions, store: WindowStore, closing: Closing) {
    this.#name = name
    this.#sizeMs = options.sizeMs
    this.#advanceMs = options.advanceMs ?? options.sizeMs
    this.#offsetMs = options.offsetMs ?? 0
    this.#store = store
    this.#closing = closing
  }

  update(effects: Effects, { timestamp, streamTime }: Moment, update: Update): Lateness | undefined {
    const missed: WindowSpan[] = []
    const changes: { span: WindowSpan; slot: Slot; packed: string }[] = []
    for (let start = this.#firstStart(timestamp); start <= timestamp; start += this.#advanceMs) {
      const span = { start, end: start + this.#sizeMs }
      if (streamTime >= this.#closing.closesAt(span)) {
        missed.push(span)
        continue
      }
      const slot = this.#store.slot(effects, span)
      const value = this.#store.get(effects, slot)
      if (value !== undefined && this.#closing.wasReported(effects, span)) missed.push(span)
      else changes.push({ span, slot, packed: this.#store.pack(slot, update(value, { start, end: span.end })) })
    }
    for (const { span, slot, packed } of changes) {
      this.#store.set(effects, slot, packed)
      this.#closing.schedule(effects, span)
    }
    return missed.length === 0 ? undefined : { name: this.#name, missed, partly: changes.length > 0 }
  }

  read(effects: Effects, { timestamp }: Moment): unknown {
    const start = this.#firstStart(timestamp)
    return this.#store.get(effects, this.#store.slot(effects, { start, end: start + this.#sizeMs }))
  }

  /** Of the earliest window that holds this time. */
  #firstStart(time: number): number {
    const earliest = time - this.#sizeMs + 1
    const rest = (this.#offsetMs - earliest) % this.#advanceMs
    return earliest + (rest < 0 ? rest + this.#advanceMs : rest)
  }
}
