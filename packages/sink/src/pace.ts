import { setImmediate as nextTurn } from 'node:timers/promises'
import { type Fetched, RecordCursor } from '#core'

const RECORDS_PER_PAUSE = 1024
const BYTES_PER_PAUSE = 1024 * 1024
/** As long as a group's turn, so that handlers and heartbeats beside a sink hardly wait. */
export const MS_PER_PAUSE = 4
/** The clock is read only now and then, because that costs too. */
const RECORDS_PER_LOOK = 16

/** Lets heartbeats and uploads through during long work, and rejects when the work is no longer wanted. */
export interface Pace {
  pause(): Promise<void>
}

export const paceOf = (signal: AbortSignal): Pace => ({ pause: () => nextTurn().then(() => signal.throwIfAborted()) })

export async function eachRecord(records: Fetched, pace: Pace, visit: (cursor: RecordCursor) => void): Promise<void> {
  let count = 0
  let bytes = 0
  let due = performance.now() + MS_PER_PAUSE
  for (const cursor = new RecordCursor(records); cursor.next(); ) {
    visit(cursor)
    bytes += cursor.recordEnd - cursor.keyStart
    const isLate = ++count % RECORDS_PER_LOOK === 0 && performance.now() > due
    if (!isLate && count < RECORDS_PER_PAUSE && bytes < BYTES_PER_PAUSE) continue
    await pace.pause()
    count = bytes = 0
    due = performance.now() + MS_PER_PAUSE
  }
  // Or many partitions with few records each would never pause.
  if (count > 0) await pace.pause()
}
