import { MillraceError } from '../errors.ts'
import type { InternalTimer } from '../timers/timer-kind.ts'

const NAME = /^:(close|sessions|unmatched|retain|drop)\.([^.]+)/

const openWindow =
  'this window is open, but its name is no longer in "windows". Declare it again as it was, leave out ctx.updateWindow(), and remove it once its last window has closed'

/** By the kind of timer. The other kinds only tidy up, so nothing is lost without them. */
const PROBLEMS: Readonly<Record<string, string>> = {
  close: openWindow,
  sessions: openWindow,
  unmatched: `this record found no partner, but its join is no longer in "streamJoins". Declare it again with type: 'inner', which reports no such records, and remove it once those that wait now have had their time`,
}

/** Stands in for the timer of windows or a join that the group no longer declares. Undefined for any other timer. */
export function removedWindowTimer(name: string): InternalTimer | undefined {
  const [, kind = '', label] = NAME.exec(name) ?? []
  if (label === undefined) return undefined
  const problem = PROBLEMS[kind]
  return {
    name,
    label,
    clock: 'event',
    kind: 'window',
    internal: true,
    fire(_ctx, effects) {
      // A fault of the state, since a skip or a dead letter would lose the value.
      if (problem !== undefined) throw effects.failed(new MillraceError('UNDECLARED_EDGE', `${problem}.`))
    },
  }
}
