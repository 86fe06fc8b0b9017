import { clearTimeout, setTimeout } from 'node:timers'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { type CancelTimer, ManualClock } from '#core'

/** Many more than a handler needs that waits for nothing but promises. */
const TURNS_TO_FINISH = 20

/** A handler waits for the outside world in real time, so its timeout ends in real time too if the test lets it. */
export class TesterClock extends ManualClock {
  readonly #timeouts = new Set<CancelTimer>()

  override timeout(ms: number, callback: () => void): CancelTimer {
    const expire = () => {
      cancel()
      callback()
    }
    const cancelMoved = super.timeout(ms, expire)
    const real = setTimeout(expire, ms).unref()
    const cancel = () => {
      this.#timeouts.delete(cancel)
      cancelMoved()
      clearTimeout(real)
    }
    this.#timeouts.add(cancel)
    return cancel
  }

  /** Whether a handler that has a timeout is waiting for something that does not come by itself. */
  async isAwaited(): Promise<boolean> {
    const armed = [...this.#timeouts]
    for (let turn = 0; turn < TURNS_TO_FINISH; turn++) await nextTurn()
    return armed.some((timeout) => this.#timeouts.has(timeout))
  }
}
