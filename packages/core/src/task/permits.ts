export interface PermitHolder {
  /** It now holds one more permit. Must not release it from within this call. */
  granted(): void
}

/** Shares a group's `concurrency` among its tasks on this instance. */
export class Permits {
  /** Whether the keys of one partition may overlap. */
  readonly overlap: boolean
  readonly limit: number
  #free: number
  readonly #held = new Map<PermitHolder, number>()
  /** Those with more to start. Each is kept an even share, even while it waits for its turn on the event loop. */
  readonly #active = new Set<PermitHolder>()
  /** In the order in which they were refused. */
  readonly #waiting = new Set<PermitHolder>()

  constructor(concurrency: number | undefined) {
    this.overlap = concurrency !== undefined
    this.limit = concurrency ?? Number.POSITIVE_INFINITY
    this.#free = this.limit
  }

  /** False puts the holder in line, to be called back. */
  acquire(holder: PermitHolder): boolean {
    this.#active.add(holder)
    const held = this.#heldBy(holder)
    if (this.#free === 0 || !this.#belowShare(held)) {
      this.#waiting.add(holder)
      return false
    }
    this.#free--
    this.#held.set(holder, held + 1)
    return true
  }

  release(holder: PermitHolder): void {
    const held = this.#held.get(holder)
    if (held === undefined) return
    this.#held.set(holder, held - 1)
    this.#free++
    this.#offer()
  }

  /** The holder has nothing to start, so others may use its share. */
  rest(holder: PermitHolder): void {
    this.#active.delete(holder)
    this.#waiting.delete(holder)
    this.#offer()
  }

  /** Frees all that a holder has. Its later releases are ignored. */
  leave(holder: PermitHolder): void {
    this.#free += this.#heldBy(holder)
    this.#held.delete(holder)
    this.rest(holder)
  }

  #heldBy(holder: PermitHolder): number {
    return this.#held.get(holder) ?? 0
  }

  #belowShare(held: number): boolean {
    return held * this.#active.size < this.limit
  }

  /** Whoever holds the fewest is next, so slow handlers of one partition do not crowd out the others. */
  #offer(): void {
    while (this.#free > 0 && this.#waiting.size > 0) {
      const next = [...this.#waiting].reduce((a, b) => (this.#heldBy(b) < this.#heldBy(a) ? b : a))
      if (!this.acquire(next)) return
      this.#waiting.delete(next)
      next.granted()
    }
  }
}
