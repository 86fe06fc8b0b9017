import type { Lateness, WindowSpan } from '../definitions/windows.ts'
import type { Effects } from '../state/effects.ts'
import type { InternalTimer } from '../timers/timer-kind.ts'

export type Update = (value: unknown, window: WindowSpan) => unknown

/** When a run takes place. A window is closed once this says so, whether or not its timer has fired yet. */
export interface Moment {
  readonly timestamp: number
  readonly streamTime: number
}

/** One task's windows of one name. */
export interface Windows {
  readonly timers: readonly InternalTimer[]
  /** Gives what the run was too late for, if anything. */
  update(effects: Effects, moment: Moment, update: Update): Lateness | undefined
  read(effects: Effects, moment: Moment): unknown
}
