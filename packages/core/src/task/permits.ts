/** Shares a group's `concurrency` among its tasks on this instance. */
export class Permits {
  /** Whether the keys of one partition may overlap. */
  readonly overlap: boolean
  readonly limit: number
  #free: number
  readonly #held = new Map<PermitHolder, number>()
  /** In the order in which they began to wait. */
  readonly #waiting = new Set<PermitHolder>()

  constructor(concurrency: number | undefined) {
    this.overlap = concurrency !== undefined
    this.limit = concurrency ?? Number.POSITIVE_INFINITY
    this.#free = this.limit
  }

  /** False puts the holder in line, to be called back. */
  acquire(holder: PermitHolder): boolean {
    if (this.#free === 0) {
      this.#waiting.add(holder)
      return false
    }
    this.#free--
    this.#held.set(holder, (this.#held.get(holder) ?? 0) + 1)
    return true
  }

  release(holder: PermitHolder): void {
    const held = this.#held.get(holder)
    if (held === undefined) return
    this.#held.set(holder, held - 1)
    this.#free++
    this.#offer()
  }

  stopWaiting(holder: PermitHolder): void {
    this.#waiting.delete(holder)
  }

  /** Frees all that a holder has. Its later releases are ignored. */
  leave(holder: PermitHolder): void {
    this.#free += this.#held.get(holder) ?? 0
    this.#held.delete(holder)
    this.#waiting.delete(holder)
    this.#offer()
  }

  /** Whoever holds the fewest is next, so slow handlers of one partition do not crowd out the others. */
  #offer(): void {
    while (this.#free > 0 && this.#waiting.size > 0) {
      let next: PermitHolder | undefined
      let fewest = Number.POSITIVE_INFINITY
      for (const holder of this.#waiting) {
        const held = this.#held.get(holder) ?? 0
        if (held >= fewest) continue
        next = holder
        fewest = held
      }
      this.#waiting.delete(next as PermitHolder)
      this.acquire(next as PermitHolder)
      next?.granted()
    }
  }
}

export interface PermitHolder {
  /** It now holds one more permit. Must not release it from within this call. */
  granted(): void
}
