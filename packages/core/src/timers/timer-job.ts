import type { TimerClock } from '../definitions/timers.ts'
import { MillraceError, messageOf } from '../errors.ts'
import type { Effects } from '../state/effects.ts'
import type { Job } from '../task/job.ts'
import type { RecordContext } from '../task/record-context.ts'
import { preview } from '../util/preview.ts'
import { removedWindowTimer } from '../windows/removed.ts'
import type { TaskTimers } from './task-timers.ts'
import { type Due, parseKey, type StoredTimer } from './timer-format.ts'
import type { InternalTimer } from './timer-kind.ts'

/** A timer that has fallen due. */
export class TimerJob implements Job {
  readonly kind: Job['kind']
  readonly name: string
  readonly id: string
  readonly key: unknown
  readonly time: number
  readonly dueKey: string
  readonly timestamp: number
  readonly internal: boolean
  readonly #timers: TaskTimers
  readonly #clock: TimerClock
  readonly #storedName: string
  readonly #tag: string
  readonly #own: InternalTimer | undefined
  #claimed: StoredTimer | undefined
  #claimedWith: Effects | undefined

  constructor(timers: TaskTimers, clock: TimerClock, { at, key }: Due) {
    const { name, tag, id } = parseKey(key)
    const own = timers.internal.get(name) ?? removedWindowTimer(name)
    this.kind = own?.kind ?? 'timer'
    this.name = own?.label ?? name
    this.id = id
    this.key = keyOf(timers, id)
    this.time = at
    this.dueKey = key
    this.timestamp = own?.timestampOf?.(tag, at) ?? at
    this.internal = own?.internal ?? false
    this.#timers = timers
    this.#clock = clock
    this.#storedName = name
    this.#tag = tag
    this.#own = own
  }

  get token(): string {
    return `${this.time}.${this.#claimed?.stamp || this.#tag}`
  }

  claim(effects: Effects): boolean {
    const timer = this.#timers.get(effects, this.#storedName, this.#tag)
    if (timer?.at !== this.time || timer.clock !== this.#clock) return false
    this.#claimed = timer
    this.#claimedWith = effects
    this.#timers.cancel(effects, timer.name, this.#tag)
    this.#own?.claim?.(effects, this.#tag, this.time)
    return true
  }

  run(ctx: RecordContext, effects: Effects): unknown {
    if (this.#own) return this.#own.fire(ctx, effects, this.#tag, this.time)
    // Retention would take the outputs of a long overdue timer at once.
    if (this.#clock === 'wall') effects.outputTime = ctx.now
    return this.#timers.declared.fire(ctx, effects, this.#claimed as StoredTimer)
  }

  payload(): Buffer | null {
    if (this.#own?.payloadOf && this.#claimedWith) return this.#own.payloadOf(this.#claimedWith, this.#tag)
    const payload = this.#claimed?.payload
    return payload === undefined ? null : Buffer.from(payload, 'latin1')
  }
}

function keyOf({ keys, table }: TaskTimers, id: string): unknown {
  try {
    return keys.keyOf(id)
  } catch (cause) {
    const { topic } = table.format
    const problem = `The key ${preview(id)} of a timer in ${topic} cannot be decoded: ${messageOf(cause)}`
    throw new MillraceError('DECODE_FAILED', `${problem}. Check the group's key codec.`, { topic, key: id, cause })
  }
}
