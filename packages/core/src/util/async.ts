import { setMaxListeners } from 'node:events'
// Not the globals, which a test runner's fake timers replace.
import { clearTimeout, setTimeout } from 'node:timers'

export interface Deferred<T> {
  readonly promise: Promise<T>
  resolve(value: T | PromiseLike<T>): void
  reject(reason: unknown): void
}

export const ignore = (): void => {}

/** Its rejection is never an unhandled one, since nobody may be waiting. */
export function deferred<T = void>(): Deferred<T> {
  let resolve!: Deferred<T>['resolve']
  let reject!: Deferred<T>['reject']
  const promise = new Promise<T>((onValue, onError) => {
    resolve = onValue
    reject = onError
  })
  promise.catch(ignore)
  return { promise, resolve, reject }
}

/** Stops waiting when the signal aborts. The work itself goes on. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = () => reject(signal.reason)
    if (signal.aborted) onAbort()
    else signal.addEventListener('abort', onAbort, { once: true })
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort))
  })
}

export async function delay(ms: number, signal: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout | undefined
  const elapsed = new Promise((resolve) => {
    timer = setTimeout(resolve, ms)
  })
  await abortable(elapsed, signal).finally(() => clearTimeout(timer))
}

/** A controller that also aborts with its parents. Unlike AbortSignal.any on Node 20, aborting it frees it. */
export function childController(...parents: (AbortSignal | undefined)[]): AbortController {
  const child = new AbortController()
  setMaxListeners(0, child.signal)
  for (const parent of parents) {
    if (parent === undefined) continue
    const onAbort = () => child.abort(parent.reason)
    if (parent.aborted) onAbort()
    if (child.signal.aborted) break
    parent.addEventListener('abort', onAbort)
    child.signal.addEventListener('abort', () => parent.removeEventListener('abort', onAbort))
  }
  return child
}

/** Runs work with a signal that aborts with the parents, after `ms`, and when the work ends. */
export async function withDeadline<T>(
  ms: number,
  parent: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const scope = childController(parent)
  const timer = setTimeout(() => scope.abort(), ms)
  try {
    return await work(scope.signal)
  } finally {
    clearTimeout(timer)
    scope.abort()
  }
}

/** Runs work one at a time. Each caller gets a run that begins after its call, shared with others who wait. */
export function coalesce<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve()
  let next: Promise<T> | undefined
  return () => {
    if (next) return next
    next = running.then(() => {
      next = undefined
      return work()
    })
    running = next.catch(ignore)
    return next
  }
}

export const backoffMs = (attempt: number, firstMs: number, maxMs: number): number =>
  Math.min(maxMs, firstMs * 2 ** Math.min(attempt, 31))

/** Runs users' code whose failure, thrown or rejected, must not reach the caller. */
export function callListener(call: () => unknown, report: (error: unknown) => void): void {
  try {
    const result = call()
    if (result instanceof Promise) result.catch(report)
  } catch (error) {
    report(error)
  }
}
