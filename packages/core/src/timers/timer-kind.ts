import type { TimerClock } from '../definitions/timers.ts'
import type { Effects } from '../state/effects.ts'
import type { Job } from '../task/job.ts'
import type { RecordContext } from '../task/record-context.ts'

/** Timers that Millrace sets for its own ends. A `tag` tells apart those of one name and key. */
export interface InternalTimer {
  /** As stored. It starts with a colon, which no user's does, and holds no slash. */
  readonly name: string
  readonly clock: TimerClock
  readonly kind: Job['kind']
  /** `ctx.topic`, and the name in messages. */
  readonly label: string
  /** No user's handler runs, so the job is neither wrapped nor counted. */
  readonly internal?: boolean
  /** Writes that count even if the job is skipped or dead-lettered. It runs on fresh effects, before `fire`. */
  claim?(effects: Effects, tag: string, at: number): void
  /** `ctx.timestamp`. Default: `at`. */
  timestampOf?(tag: string, at: number): number
  /** The value of its dead letter. `effects` are those of the last `claim`. */
  payloadOf?(effects: Effects, tag: string): Buffer | null
  fire(ctx: RecordContext, effects: Effects, tag: string, at: number): unknown
}
