/** Layers are merged at this depth even if nobody looks, so that a long run of changes holds bounded memory. */
const MAX_DEPTH = 1000

/**
 * An immutable map whose changes cost their own size: they are stacked, and merged into a copy only when someone reads.
 * That keeps the cost of an append independent of the number of files in the table.
 */
export class LayeredMap<V> {
  #below: LayeredMap<V> | undefined
  /** All entries if nothing is below; else changes, with undefined for a deletion. */
  #entries: Map<string, V | undefined>
  #depth: number
  readonly #keep: ((value: V) => boolean) | undefined

  constructor(entries = new Map<string, V | undefined>(), below?: LayeredMap<V>, keep?: (value: V) => boolean) {
    this.#entries = entries
    this.#below = below
    this.#depth = below ? below.#depth + 1 : 0
    this.#keep = keep
  }

  /** Entries that `keep` rejects may be dropped when layers merge. */
  with(changes: Map<string, V | undefined>, keep?: (value: V) => boolean): LayeredMap<V> {
    if (changes.size === 0) return this
    if (this.#depth >= MAX_DEPTH) this.merged()
    return new LayeredMap(changes, this, keep)
  }

  get(key: string): V | undefined {
    let layer: LayeredMap<V> = this
    while (layer.#below && !layer.#entries.has(key)) layer = layer.#below
    return layer.#entries.get(key)
  }

  merged(): ReadonlyMap<string, V> {
    if (this.#below) {
      const layers: Map<string, V | undefined>[] = []
      for (let layer: LayeredMap<V> | undefined = this; layer; layer = layer.#below) layers.push(layer.#entries)
      const all = new Map<string, V>()
      for (const layer of layers.reverse()) {
        for (const [key, value] of layer) {
          if (value === undefined || this.#keep?.(value) === false) all.delete(key)
          else all.set(key, value)
        }
      }
      this.#entries = all
      this.#below = undefined
      this.#depth = 0
    }
    return this.#entries as ReadonlyMap<string, V>
  }
}
