import { delay } from '#core'

const SLICE_MS = 10
/** While the process is busy with other work, background work rests this many times as long as it has run. */
const RESTS_PER_SLICE = 3
const BUSY = 0.5

/** Gives a function to await between steps of background work. It lets an idle process go at nearly full speed. */
export function givingWay(signal: AbortSignal): () => Promise<void> {
  let since = performance.now()
  return async () => {
    signal.throwIfAborted()
    const ranMs = performance.now() - since
    if (ranMs < SLICE_MS) return
    // The time that passed may have been spent waiting for storage.
    const restEnds = performance.now() + Math.min(ranMs, 5 * SLICE_MS) * RESTS_PER_SLICE
    for (let busy = true; busy && performance.now() < restEnds; ) {
      const before = performance.eventLoopUtilization()
      await delay(2, signal)
      busy = performance.eventLoopUtilization(before).utilization > BUSY
    }
    since = performance.now()
  }
}
