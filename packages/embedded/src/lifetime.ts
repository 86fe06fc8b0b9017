import { MillraceError } from '#core'

/** The time for which something is open. Closing it rejects the calls that wait on it, and closes its children. */
export class Lifetime {
  readonly #what: string
  readonly #onClose = new Set<() => void>()
  #closed = false

  constructor(what: string, parent?: Lifetime) {
    this.#what = what
    if (parent?.closed) this.#closed = true
    else if (parent) this.onClose(parent.onClose(() => this.close()))
  }

  get closed(): boolean {
    return this.#closed
  }

  /** Gives a function that takes the listener off again. */
  onClose(listener: () => void): () => void {
    this.#onClose.add(listener)
    return () => this.#onClose.delete(listener)
  }

  check(signal?: AbortSignal): void {
    if (this.#closed) throw this.#error()
    signal?.throwIfAborted()
  }

  /** Settles as `work` does, unless this is closed or the signal aborts first. */
  during<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      const interrupt = () => {
        detach()
        reject(signal?.aborted ? signal.reason : this.#error())
      }
      const detach = () => {
        this.#onClose.delete(interrupt)
        signal?.removeEventListener('abort', interrupt)
      }
      this.#onClose.add(interrupt)
      signal?.addEventListener('abort', interrupt)
      work.then(resolve, reject).then(detach)
      if (this.#closed || signal?.aborted) interrupt()
    })
  }

  close(): void {
    this.#closed = true
    for (const listener of this.#onClose) listener()
    this.#onClose.clear()
  }

  #error(): MillraceError {
    return new MillraceError('INVALID_STATE', `The ${this.#what} is closed.`)
  }
}
