import { abortable, childController, delay, ignore, MillraceError, withDeadline } from '#core'

type Work<T = void> = (signal: AbortSignal) => Promise<T>

/**
 * Puts a test's calls in order, and bounds their real time. The wait for a record's effects holds up no later record,
 * so a test can keep one handler waiting while it sends the next.
 */
export class Calls {
  readonly #timeoutMs: number
  readonly #onTimeout: () => Promise<void>
  readonly #open = childController()
  readonly #inFlight = new Set<Promise<unknown>>()
  #last: Promise<unknown> = Promise.resolve()

  constructor(timeoutMs: number, onTimeout: () => Promise<void>) {
    this.#timeoutMs = timeoutMs
    this.#onTimeout = onTimeout
  }

  /** Runs at once, whatever else is under way. */
  now<T>(method: string, work: Work<T>): Promise<T> {
    const { signal: open } = this.#open
    return withDeadline(this.#timeoutMs, open, async (signal) => {
      try {
        signal.throwIfAborted()
        return await abortable(work(signal), signal)
      } catch (error) {
        if (open.aborted || !signal.aborted) throw error
        await this.#onTimeout()
        throw new MillraceError(
          'TIMED_OUT',
          `tester.${method}() did not come to rest within ${this.#timeoutMs} ms of real time. Look for a loop or a retry without end, and for a handler that waits for ever, as on a fake timer; or raise callTimeoutMs.`,
        )
      }
    })
  }

  /** Runs after earlier calls, and before later ones. */
  inTurn<T>(method: string, work: Work<T>): Promise<T> {
    return this.now(method, (signal) => this.#queue(work, signal))
  }

  /** `begin` runs in turn, and later calls overlap with `finish`. */
  overlapping<T>(method: string, begin: Work, finish: Work<T>): Promise<T> {
    return this.now(method, async (signal) => {
      const { finished } = await this.#queue(async () => {
        await begin(signal)
        const finished = finish(signal)
        const tracked: Promise<unknown> = finished.catch(ignore).then(() => this.#inFlight.delete(tracked))
        this.#inFlight.add(tracked)
        return { finished }
      }, signal)
      return finished
    })
  }

  /** Waits for the overlapping calls and gives true, unless they turn out to be stuck. */
  async landed(signal: AbortSignal, stuck = async () => false): Promise<boolean> {
    while (this.#inFlight.size > 0) {
      if (await stuck()) return false
      if (this.#inFlight.size > 0) await delay(1, signal)
    }
    return true
  }

  close(): void {
    this.#open.abort(new MillraceError('INVALID_STATE', 'The tester was stopped. Create a new one.'))
  }

  #queue<T>(work: Work<T>, signal: AbortSignal): Promise<T> {
    const result = this.#last.then(() => {
      signal.throwIfAborted()
      return abortable(work(signal), signal)
    })
    this.#last = result.catch(ignore)
    return result
  }
}
