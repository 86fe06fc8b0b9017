import { abortable, deferred } from './async.ts'

/** Lets callers wait for a state that its owner announces changes to. */
export class Condition {
  readonly #waiting = new Set<{ test(): boolean; resolve(): void }>()

  async until(test: () => boolean, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted()
    if (test()) return
    const { promise, resolve } = deferred()
    const waiter = { test, resolve }
    this.#waiting.add(waiter)
    await abortable(promise, signal).finally(() => this.#waiting.delete(waiter))
  }

  changed(): void {
    for (const waiter of this.#waiting) if (waiter.test()) waiter.resolve()
  }
}
