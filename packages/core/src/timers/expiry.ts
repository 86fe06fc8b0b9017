import type { Clock } from '../app/clock.ts'
import { aTimeToLive, type SetValueOptions, type TimerClock, type TimerOptions } from '../definitions/timers.ts'
import type { Effects } from '../state/effects.ts'
import { checkOptions } from '../util/options.ts'
import type { TaskTimers } from './task-timers.ts'
import { LATEST_TIME } from './timer-format.ts'
import type { InternalTimer } from './timer-kind.ts'

const NAME = ':ttl'
const setValueRules = { ttlMs: aTimeToLive }

/** Without `ttlMs`, writes no longer move the expiries that are left, so those must delete nothing. */
export function expiryTimer({ ttlMs, ttlClock = 'wall' }: TimerOptions): InternalTimer {
  return {
    name: NAME,
    clock: ttlClock,
    kind: 'timer',
    label: 'ttl',
    internal: true,
    fire(_ctx, effects) {
      effects.changed = ttlMs !== undefined
    },
  }
}

/** Gives the `ttlMs` of a call of `setValue`, if it has one. */
export function ttlOf(options: SetValueOptions): number | undefined {
  checkOptions('ctx.setValue()', options, setValueRules)
  return options.ttlMs
}

/** The time to live of a table's entries. Each expiry is a timer, so the table's own bytes stay as others expect them. */
export class Expiry {
  readonly #timers: TaskTimers
  readonly #wall: Clock
  readonly #defaultMs: number
  readonly #clock: TimerClock

  constructor(timers: TaskTimers, wall: Clock, defaultMs: number, clock: TimerClock = 'wall') {
    this.#timers = timers
    this.#wall = wall
    this.#defaultMs = defaultMs
    this.#clock = clock
  }

  /** Whether the key's entry has expired, though its timer has yet to delete it. */
  passed(effects: Effects, streamTime: number): boolean {
    const timer = this.#timers.get(effects, NAME, '')
    return timer !== undefined && timer.at <= this.#now(timer.clock, streamTime)
  }

  renew(effects: Effects, streamTime: number, ttlMs = this.#defaultMs): void {
    const clock = this.#clock
    const at = Math.max(0, this.#now(clock, streamTime)) + ttlMs
    if (at > LATEST_TIME) this.forget(effects)
    else this.#timers.put(effects, '', { clock, at, name: NAME, payload: undefined })
  }

  forget(effects: Effects): void {
    this.#timers.cancel(effects, NAME, '')
  }

  #now(clock: TimerClock, streamTime: number): number {
    return clock === 'event' ? streamTime : this.#wall.now()
  }
}
