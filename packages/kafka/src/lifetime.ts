import { MillraceError } from '#core'

/** The span in which an object or a call may work. It ends with its parents. */
export class Lifetime {
  readonly #controller = new AbortController()
  readonly signal: AbortSignal = this.#controller.signal
  readonly #detach: (() => void)[] = []

  // AbortSignal.any keeps a trace of every child in a long-lived parent on Node 20.
  constructor(...parents: (AbortSignal | undefined)[]) {
    for (const parent of parents) {
      if (parent === undefined || this.ended) continue
      if (parent.aborted) this.end(parent.reason)
      else this.#detach.push(onAbort(parent, () => this.end(parent.reason)))
    }
  }

  get ended(): boolean {
    return this.signal.aborted
  }

  end(reason: unknown): void {
    this.#leaveParents()
    this.#controller.abort(reason)
  }

  /** Ends it as the Log's contract asks of `close`. */
  close(what: string): void {
    this.end(new MillraceError('INVALID_STATE', `The ${what} is closed.`))
  }

  /** Runs a call that also ends with the caller's signal. If it fails, whatever it leaves running is stopped. */
  async run<T>(signal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const call = new Lifetime(signal, this.signal)
    try {
      call.signal.throwIfAborted()
      const result = await work(call.signal)
      call.#leaveParents()
      return result
    } catch (error) {
      call.end(CALL_OVER)
      throw error
    }
  }

  #leaveParents(): void {
    for (const detach of this.#detach.splice(0)) detach()
  }
}

const CALL_OVER = new MillraceError('INVALID_STATE', 'The call is over.')

const abortListeners = new WeakMap<AbortSignal, Set<() => void>>()

/**
 * Gives the function that removes the listener. A signal gets one real listener: adding and removing those is slow,
 * and Node warns of more than ten.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const listeners = abortListeners.get(signal) ?? listenTo(signal)
  listeners.add(listener)
  return () => listeners.delete(listener)
}

function listenTo(signal: AbortSignal): Set<() => void> {
  const listeners = new Set<() => void>()
  abortListeners.set(signal, listeners)
  signal.addEventListener('abort', () => {
    for (const listener of listeners) listener()
  })
  return listeners
}

/** Stops waiting for work that goes on for others. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(signal.reason)
    const detach = onAbort(signal, () => reject(signal.reason))
    work.then(resolve, reject).finally(detach)
  })
}

export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted()
    const timer = setTimeout(() => {
      detach()
      resolve()
    }, ms)
    const detach = onAbort(signal, () => {
      clearTimeout(timer)
      reject(signal.reason)
    })
  })
}

/** Runs a courtesy, such as leaving a group, for a limited time. Gives the failure instead of throwing it. */
export async function briefly(
  ms: number,
  parent: AbortSignal,
  work: (signal: AbortSignal) => Promise<unknown>,
): Promise<unknown> {
  const limit = new Lifetime(parent)
  const timer = setTimeout(() => limit.end(new MillraceError('TIMED_OUT', `No answer in ${ms} ms.`)), ms)
  try {
    await work(limit.signal)
    return undefined
  } catch (error) {
    return error
  } finally {
    clearTimeout(timer)
    limit.end(CALL_OVER)
  }
}
