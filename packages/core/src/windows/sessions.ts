import type { AnyTable } from '../definitions/topic.ts'
import type { Lateness, SessionWindowOptions, WindowSpan } from '../definitions/windows.ts'
import type { Effects } from '../state/effects.ts'
import type { TaskScope } from '../task/task-scope.ts'
import type { TaskTable } from '../task/task-table.ts'
import type { InternalTimer } from '../timers/timer-kind.ts'
import type { Closing } from './closing.ts'
import { readValue, writeValue } from './entries.ts'
import type { WindowPlan } from './plan.ts'
import type { SessionIndex } from './stored.ts'
import type { WindowStore } from './window-store.ts'
import type { Moment, Update, Windows } from './windows.ts'

const NO_SESSIONS: SessionIndex = { dueAt: Number.POSITIVE_INFINITY, closedUpTo: Number.NEGATIVE_INFINITY, open: [] }

const holds = ({ start, end }: WindowSpan, time: number): boolean => start <= time && time < end

/**
 * Session windows. Most records move a session's end, so a key has one timer that is left where it is and set again
 * when it fires, in place of one that each record would have to move.
 */
export class Sessions implements Windows {
  readonly timers: readonly InternalTimer[]
  readonly #name: string
  readonly #timer: string
  readonly #gapMs: number
  readonly #merge: (earlier: unknown, later: unknown) => unknown
  readonly #scope: TaskScope
  readonly #indexes: TaskTable
  readonly #store: WindowStore
  readonly #closing: Closing

  constructor(plan: WindowPlan, options: SessionWindowOptions, scope: TaskScope, store: WindowStore, closing: Closing) {
    this.#name = plan.name
    this.#timer = `:sessions.${plan.name}`
    this.#gapMs = options.gapMs
    this.#merge = options.merge as (earlier: unknown, later: unknown) => unknown
    this.#scope = scope
    this.#indexes = scope.state.keyspace((plan.sessions as AnyTable).name)
    this.#store = store
    this.#closing = closing
    this.timers = [
      {
        name: this.#timer,
        clock: 'event',
        kind: 'window',
        label: plan.name,
        internal: true,
        claim: (effects, _tag, at) => this.#sweep(effects, at),
        fire: () => undefined,
      },
    ]
  }

  update(effects: Effects, { timestamp, streamTime }: Moment, update: Update): Lateness | undefined {
    const index = this.#index(effects)
    const isClosed = (span: WindowSpan) => streamTime >= this.#closing.closesAt(span)
    const alone = { start: timestamp, end: timestamp + this.#gapMs }
    const closedUpTo = index.open.findLast(isClosed)?.end ?? index.closedUpTo
    // Together these keep a key's sessions apart, though the closed ones are forgotten.
    if (timestamp < closedUpTo || (isClosed(alone) && !index.open.some((span) => holds(span, timestamp)))) {
      return this.#late(alone)
    }

    const before = index.open.filter(({ end }) => end <= alone.start)
    const after = index.open.filter(({ start }) => start >= alone.end)
    const joined = index.open.slice(before.length, index.open.length - after.length)
    const start = Math.min(alone.start, joined[0]?.start ?? alone.start)
    const end = Math.max(alone.end, joined.at(-1)?.end ?? alone.end)
    const slot = this.#store.slot(effects, { start, end })
    const replaced = joined.filter((span) => span.start !== start || span.end !== end)
    const isNew = replaced.length === joined.length
    // After a longer grace it can have the very span of a closed session, whose result must stand.
    if (isNew && this.#store.hasResult(effects, slot)) return this.#late(alone)

    const values = joined.map((span) => this.#store.get(effects, this.#store.slot(effects, span)))
    const merged = values.length === 0 ? undefined : values.reduce((earlier, later) => this.#merge(earlier, later))
    const packed = this.#store.pack(slot, update(merged, { start, end }))
    if (isNew) {
      const dueAt = Math.min(index.dueAt, this.#closing.closesAt({ start, end }))
      this.#write(effects, { dueAt, closedUpTo: index.closedUpTo, open: [...before, { start, end }, ...after] })
    }
    for (const span of replaced) this.#store.delete(effects, this.#store.slot(effects, span))
    this.#store.set(effects, slot, packed)
    return undefined
  }

  read(effects: Effects, { timestamp, streamTime }: Moment): unknown {
    const span = this.#index(effects).open.find((each) => holds(each, timestamp))
    if (span === undefined || streamTime >= this.#closing.closesAt(span)) return undefined
    return this.#store.get(effects, this.#store.slot(effects, span))
  }

  #late(span: WindowSpan): Lateness {
    return { name: this.#name, missed: [span], partly: false }
  }

  #sweep(effects: Effects, at: number): void {
    const index = this.#index(effects)
    const closed = index.open.filter((span) => at >= this.#closing.closesAt(span))
    for (const span of closed) this.#closing.schedule(effects, span)
    const open = index.open.slice(closed.length)
    const closedUpTo = closed.at(-1)?.end ?? index.closedUpTo
    // With none open, the index is kept until any record before `closedUpTo` is late by its age alone.
    const dueAt = this.#closing.closesAt(open[0] ?? { start: closedUpTo, end: closedUpTo + this.#gapMs })
    if (dueAt > at) this.#write(effects, { dueAt, closedUpTo, open })
    else writeValue(effects, this.#indexes, effects.id, undefined)
  }

  #index(effects: Effects): SessionIndex {
    return readValue<SessionIndex>(effects, this.#indexes, effects.id) ?? NO_SESSIONS
  }

  #write(effects: Effects, index: SessionIndex): void {
    writeValue(effects, this.#indexes, effects.id, index)
    this.#scope.state.timers.set(effects, this.#timer, '', index.dueAt)
  }
}
