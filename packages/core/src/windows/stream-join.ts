import type { Context } from '../definitions/context.ts'
import type { PairHandler } from '../definitions/group-graph.ts'
import type { Effects } from '../state/effects.ts'
import { RecordContext } from '../task/record-context.ts'
import type { TaskScope } from '../task/task-scope.ts'
import type { InternalTimer } from '../timers/timer-kind.ts'
import { inTurn } from './in-turn.ts'
import { JoinBuffer, type Numbered } from './join-buffer.ts'
import type { JoinPlan } from './plan.ts'

type Side = 'left' | 'right'

const tagOf = (side: Side, { number, timestamp }: Numbered): string => `${side}_${number}_${timestamp}`

function parseTag(tag: string): { side: Side; number: number; timestamp: number } {
  const [side, number, timestamp] = tag.split('_')
  return { side: side as Side, number: Number(number), timestamp: Number(timestamp) }
}

/** One task's share of a windowed join. A record that may be reported as unmatched has a timer until it is matched. */
export class StreamJoin {
  readonly timers: readonly InternalTimer[]
  readonly #plan: JoinPlan
  readonly #scope: TaskScope
  readonly #handler: PairHandler
  readonly #buffers: Readonly<Record<Side, JoinBuffer>>
  readonly #unmatchedTimer: string

  constructor(plan: JoinPlan, scope: TaskScope, handler: PairHandler) {
    this.#plan = plan
    this.#scope = scope
    this.#handler = handler
    this.#buffers = { left: new JoinBuffer(plan, plan.left, scope), right: new JoinBuffer(plan, plan.right, scope) }
    this.#unmatchedTimer = `:unmatched.${plan.name}`
    const unmatched: InternalTimer = {
      name: this.#unmatchedTimer,
      clock: 'event',
      kind: 'window',
      label: plan.name,
      timestampOf: (tag) => parseTag(tag).timestamp,
      claim: (effects, tag, at) => {
        const { side, number } = parseTag(tag)
        const record = this.#buffers[side].get(effects, number)
        if (at >= record.closesAt) return
        // Stored, so that it outlasts its timer even if the durations are lowered again.
        this.#buffers[side].put(effects, number, record)
        scope.state.timers.set(effects, this.#unmatchedTimer, tag, record.closesAt)
      },
      payloadOf: (effects, tag) => {
        const { side, number } = parseTag(tag)
        return this.#buffers[side].get(effects, number).value
      },
      fire: (ctx, effects, tag, at) => {
        const { side, number } = parseTag(tag)
        const buffer = this.#buffers[side]
        const record = buffer.get(effects, number)
        if (!buffer.plan.reportsUnmatched || at < record.closesAt) return undefined
        return this.#report(ctx, side, buffer.decode(effects, record), undefined)
      },
    }
    this.timers = [unmatched, this.#buffers.left.timer, this.#buffers.right.timer]
  }

  /** Any partner of a record that is not late is still waiting, so no pair is missed unseen. */
  isLate({ timestamp, streamTime }: RecordContext): boolean {
    return timestamp + this.#plan.graceMs < streamTime
  }

  take(ctx: RecordContext, effects: Effects, side: Side): unknown {
    const otherSide = side === 'left' ? 'right' : 'left'
    const own = this.#buffers[side]
    const other = this.#buffers[otherSide]
    const { timers } = this.#scope.state
    const { timestamp, streamTime } = ctx
    const record = own.add(effects, timestamp, RecordContext.valueBytesOf(ctx))
    const partners = other.between(effects, timestamp - other.plan.reachMs, timestamp + own.plan.reachMs, streamTime)
    if (partners.length === 0 && own.plan.reportsUnmatched) {
      timers.set(effects, this.#unmatchedTimer, tagOf(side, record), record.closesAt)
    }
    return inTurn(partners, (partner) => {
      if (!effects.live) return undefined
      timers.cancel(effects, this.#unmatchedTimer, tagOf(otherSide, partner))
      // Both are decoded for each pair, since a handler may change what it is given.
      return this.#report(ctx, side, own.decode(effects, record), other.decode(effects, partner))
    })
  }

  #report(ctx: RecordContext, side: Side, own: unknown, other: unknown): unknown {
    const handler = this.#handler
    return side === 'left' ? handler(ctx as Context, own, other) : handler(ctx as Context, other, own)
  }
}
