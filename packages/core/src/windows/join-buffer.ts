import { MillraceError, messageOf } from '../errors.ts'
import type { Effects } from '../state/effects.ts'
import type { TaskScope } from '../task/task-scope.ts'
import type { TaskTable } from '../task/task-table.ts'
import type { InternalTimer } from '../timers/timer-kind.ts'
import { idPart, idPrefix } from './compound-key.ts'
import { readValue, writeValue } from './entries.ts'
import type { JoinPlan, JoinSidePlan } from './plan.ts'
import type { Buffered, BufferHead } from './stored.ts'

const HEAD = 0
const EMPTY: BufferHead = { first: 1, next: 1, latest: Number.NEGATIVE_INFINITY }

const idOf = (effects: Effects, number: number): string => idPrefix(effects.id) + idPart(number)

export interface Numbered extends Buffered {
  readonly number: number
}

/** The records that wait on one side of a join: for each key, a queue in the order of their arrival. */
export class JoinBuffer {
  readonly plan: JoinSidePlan
  readonly timer: InternalTimer
  readonly #join: JoinPlan
  readonly #scope: TaskScope
  readonly #table: TaskTable

  constructor(join: JoinPlan, plan: JoinSidePlan, scope: TaskScope) {
    this.plan = plan
    this.#join = join
    this.#scope = scope
    this.#table = scope.state.keyspace(plan.buffer.name)
    this.timer = {
      name: `:drop.${join.name}.${plan.side}`,
      clock: 'event',
      kind: 'window',
      label: join.name,
      internal: true,
      claim: (effects, _tag, at) => this.#dropFirst(effects, at),
      fire: () => undefined,
    }
  }

  add(effects: Effects, timestamp: number, value: Buffer | null): Numbered {
    const { name, maxBuffered } = this.#join
    const head = this.#head(effects)
    if (head.next - head.first >= maxBuffered) {
      const problem = `its key already has ${maxBuffered} records of ${this.plan.stream.name} waiting in join ${name}`
      throw new Error(`${problem}. Raise maxBuffered, shorten withinMs and graceMs, or use a finer key`)
    }
    const latest = Math.max(head.latest, timestamp)
    const record = { timestamp, closesAt: this.#plannedClose(timestamp), latest, value }
    this.put(effects, head.next, record)
    writeValue<BufferHead>(effects, this.#table, idOf(effects, HEAD), { ...head, next: head.next + 1, latest })
    // Records wait without a timer if it fell due while the join was not declared.
    if (this.#scope.state.timers.get(effects, this.timer.name, '') === undefined) {
      this.#scheduleDrop(effects, this.get(effects, head.first))
    }
    return { ...record, number: head.next }
  }

  /** Those from `from` to `to` that can still find a partner, by timestamp and then by arrival. */
  between(effects: Effects, from: number, to: number, streamTime: number): Numbered[] {
    const { first, next } = this.#head(effects)
    const found: Numbered[] = []
    for (let number = next - 1; number >= first; number--) {
      const record = this.get(effects, number)
      if (record.latest < from) break
      const { timestamp, closesAt } = record
      if (from <= timestamp && timestamp <= to && streamTime < closesAt) found.push({ ...record, number })
    }
    return found.sort((a, b) => a.timestamp - b.timestamp || a.number - b.number)
  }

  get(effects: Effects, number: number): Buffered {
    const record = readValue<Buffered>(effects, this.#table, idOf(effects, number))
    if (record === undefined) {
      throw this.#fault(effects, 'STATE_LOST', 'is missing. Nothing but the group may write or delete in that topic')
    }
    // The join's durations may have been raised since it came.
    return { ...record, closesAt: Math.max(record.closesAt, this.#plannedClose(record.timestamp)) }
  }

  put(effects: Effects, number: number, record: Buffered): void {
    writeValue(effects, this.#table, idOf(effects, number), record)
  }

  decode(effects: Effects, { value }: Buffered): unknown {
    try {
      return value === null ? null : this.plan.stream.value.decode(value)
    } catch (cause) {
      const problem = `cannot be decoded: ${messageOf(cause)}. Check the codec of ${this.plan.stream.name}`
      throw this.#fault(effects, 'DECODE_FAILED', problem, cause)
    }
  }

  #fault(effects: Effects, code: 'STATE_LOST' | 'DECODE_FAILED', problem: string, cause?: unknown): MillraceError {
    const topic = this.plan.buffer.name
    return effects.failed(new MillraceError(code, `A record that waits in ${topic} ${problem}.`, { topic, cause }))
  }

  #plannedClose(timestamp: number): number {
    return timestamp + this.plan.reachMs + this.#join.graceMs + 1
  }

  #head(effects: Effects): BufferHead {
    return readValue<BufferHead>(effects, this.#table, idOf(effects, HEAD)) ?? EMPTY
  }

  /** A millisecond after it closes, so that it is still there to be reported as unmatched. */
  #scheduleDrop(effects: Effects, { closesAt }: Buffered): void {
    this.#scope.state.timers.set(effects, this.timer.name, '', closesAt + 1)
  }

  #dropFirst(effects: Effects, at: number): void {
    const head = this.#head(effects)
    const record = this.get(effects, head.first)
    if (at <= record.closesAt) {
      this.#scheduleDrop(effects, record)
      return
    }
    const first = head.first + 1
    writeValue(effects, this.#table, idOf(effects, head.first), undefined)
    writeValue(effects, this.#table, idOf(effects, HEAD), first < head.next ? { ...head, first } : undefined)
    if (first < head.next) this.#scheduleDrop(effects, this.get(effects, first))
  }
}
