import type { KeyFormat } from '../codecs/key-format.ts'
import type { TimerClock } from '../definitions/timers.ts'
import type { Effects } from '../state/effects.ts'
import type { Keyspace } from '../store/store.ts'
import type { TaskTable } from '../task/task-table.ts'
import { formatKey, packTimer, type StoredTimer, unpackTimer } from './timer-format.ts'
import { TimerJob } from './timer-job.ts'
import type { InternalTimer } from './timer-kind.ts'
import { TimerQueue } from './timer-queue.ts'
import type { UserTimers } from './user-timers.ts'

/** One partition's timers. They are entries of a keyspace, so they are committed with the rest of a run's effects. */
export class TaskTimers {
  readonly table: TaskTable
  readonly keys: KeyFormat<unknown>
  readonly declared: UserTimers
  readonly internal = new Map<string, InternalTimer>()
  readonly queues: readonly TimerQueue[]

  constructor(table: TaskTable, index: Keyspace, keys: KeyFormat<unknown>, declared: UserTimers) {
    this.table = table
    this.keys = keys
    this.declared = declared
    const queue = (clock: TimerClock) => new TimerQueue(clock, index, (due) => new TimerJob(this, clock, due))
    this.queues = [queue('event'), queue('wall')]
  }

  register(kinds: readonly InternalTimer[]): void {
    for (const kind of kinds) this.internal.set(kind.name, kind)
  }

  /** The pending timer of the run's key. */
  get(effects: Effects, name: string, tag: string): StoredTimer | undefined {
    const packed = effects.read(this.table, formatKey(name, tag, effects.id))
    return packed === undefined ? undefined : effects.guard(() => unpackTimer(this.table.format.topic, packed))
  }

  put(effects: Effects, tag: string, timer: StoredTimer): void {
    effects.put(this.table, formatKey(timer.name, tag, effects.id), packTimer(timer))
    if (timer.clock === 'event') effects.eventDueAt = Math.min(effects.eventDueAt, timer.at)
  }

  /** Sets an internal timer, and writes nothing if it is set so already. */
  set(effects: Effects, name: string, tag: string, time: number): void {
    const { clock } = this.internal.get(name) as InternalTimer
    const timer = { clock, at: Math.max(0, time), name, payload: undefined }
    if (effects.read(this.table, formatKey(name, tag, effects.id)) !== packTimer(timer)) this.put(effects, tag, timer)
  }

  cancel(effects: Effects, name: string, tag: string): void {
    const key = formatKey(name, tag, effects.id)
    if (effects.read(this.table, key) !== undefined) effects.put(this.table, key, undefined)
  }

  /** A change to the keyspace has joined the next commit. */
  applied(key: string, packed: string | undefined): void {
    const timer = packed === undefined ? undefined : unpackTimer(this.table.format.topic, packed)
    for (const queue of this.queues) {
      if (queue.clock === timer?.clock) queue.set(key, timer.at)
      else queue.delete(key)
    }
  }
}
