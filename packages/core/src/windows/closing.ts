import type { Context } from '../definitions/context.ts'
import type { PairHandler } from '../definitions/group-graph.ts'
import type { WindowSpan } from '../definitions/windows.ts'
import type { Effects } from '../state/effects.ts'
import type { TaskScope } from '../task/task-scope.ts'
import type { InternalTimer } from '../timers/timer-kind.ts'
import type { WindowPlan } from './plan.ts'
import { lastMomentOf } from './window-key.ts'
import type { WindowStore } from './window-store.ts'

const tagOf = ({ start, end }: WindowSpan): string => `${start}_${end}`

function spanOf(tag: string): WindowSpan {
  const split = tag.indexOf('_')
  return { start: Number(tag.slice(0, split)), end: Number(tag.slice(split + 1)) }
}

/** The end of a window's life: it closes, is reported, and leaves the results when its retention is over. */
export class Closing {
  readonly timers: readonly InternalTimer[]
  readonly #plan: WindowPlan
  readonly #scope: TaskScope
  readonly #store: WindowStore
  readonly #closeTimer: string
  readonly #expiryTimer: string

  constructor(plan: WindowPlan, scope: TaskScope, store: WindowStore, handler: PairHandler | undefined) {
    this.#plan = plan
    this.#scope = scope
    this.#store = store
    this.#closeTimer = `:close.${plan.name}`
    this.#expiryTimer = `:retain.${plan.name}`
    const kind = { clock: 'event', kind: 'window', label: plan.name } as const
    this.timers = [
      {
        ...kind,
        name: this.#closeTimer,
        internal: handler === undefined,
        timestampOf: (tag) => lastMomentOf(spanOf(tag)),
        // In the claim, so that a window closes even if its handler's failure is skipped.
        claim: (effects, tag, at) => this.#close(effects, spanOf(tag), at),
        payloadOf: (effects, tag) => store.resultBytes(effects, store.slot(effects, spanOf(tag))),
        fire: (ctx, effects, tag, at) => {
          const span = spanOf(tag)
          if (handler === undefined || at < this.closesAt(span)) return undefined
          const value = store.get(effects, store.slot(effects, span))
          return value === undefined ? undefined : handler(ctx as Context, value, span)
        },
      },
      {
        ...kind,
        name: this.#expiryTimer,
        internal: true,
        claim: (effects, tag, at) => this.#expire(effects, spanOf(tag), at),
        fire: () => undefined,
      },
    ]
  }

  closesAt({ end }: WindowSpan): number {
    return end + this.#plan.graceMs
  }

  /** Whether a window that has a value has used up its timer. Only a longer grace lets a record reach such a one. */
  wasReported(effects: Effects, span: WindowSpan): boolean {
    return this.#plan.atomic && this.#scope.state.timers.get(effects, this.#closeTimer, tagOf(span)) === undefined
  }

  schedule(effects: Effects, span: WindowSpan): void {
    this.#scope.state.timers.set(effects, this.#closeTimer, tagOf(span), this.closesAt(span))
  }

  #close(effects: Effects, span: WindowSpan, at: number): void {
    // The grace period may have been raised since the timer was set.
    if (at < this.closesAt(span)) this.schedule(effects, span)
    else this.#publish(effects, span)
  }

  #publish(effects: Effects, span: WindowSpan): void {
    const slot = this.#store.slot(effects, span)
    this.#store.publish(effects, slot)
    this.#scheduleExpiry(effects, span)
    const { clock, edges, state } = this.#scope
    const history = this.#plan.history && edges.outputs.get(this.#plan.history.name)
    const value = history && this.#store.get(effects, slot)
    if (history === undefined || value === undefined) return
    const key = { key: state.timers.keys.keyOf(effects.id), ...span }
    // Stamped now, or any retention on the topic would take a window of the past at once.
    effects.write(history.record(key, value, undefined, clock.now()))
  }

  #expiresAt(span: WindowSpan): number {
    return this.closesAt(span) + (this.#plan.options.retentionMs ?? Number.POSITIVE_INFINITY)
  }

  #scheduleExpiry(effects: Effects, span: WindowSpan): void {
    const at = this.#expiresAt(span)
    if (at < Number.POSITIVE_INFINITY) this.#scope.state.timers.set(effects, this.#expiryTimer, tagOf(span), at)
  }

  #expire(effects: Effects, span: WindowSpan, at: number): void {
    // Likewise the retention, which then keeps the results that it would have taken.
    if (at < this.#expiresAt(span)) this.#scheduleExpiry(effects, span)
    else this.#store.deleteResult(effects, this.#store.slot(effects, span))
  }
}
