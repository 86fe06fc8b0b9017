import { MemoryStore } from './memory-store.ts'
import type { Keyspace, Store, StoreBatch } from './store.ts'

/**
 * Keeps some keyspaces in memory, each in a store of its own, and the rest in another store. A batch is atomic within
 * each of those. That is enough, because a checkpoint is kept beside the keyspace that it vouches for.
 */
export class SplitStore implements Store {
  readonly #rest: Store
  readonly #prefixes: readonly string[]
  readonly #inMemory = new Map<string, Store>()
  readonly #holders = new WeakMap<Keyspace, Store>()

  constructor(rest: Store, prefixes: readonly string[]) {
    this.#rest = rest
    this.#prefixes = prefixes
  }

  keyspace(name: string): Keyspace {
    return this.keyspaceBeside(name, name)
  }

  /** A keyspace that is written atomically with its `neighbour`, and lasts as long. */
  keyspaceBeside(neighbour: string, name: string): Keyspace {
    const holder = this.#holderOf(neighbour)
    const keyspace = holder.keyspace(name)
    this.#holders.set(keyspace, holder)
    return keyspace
  }

  batch(): StoreBatch {
    const batches = new Map<Store, StoreBatch>()
    const batchOf = (keyspace: Keyspace): StoreBatch => {
      const holder = this.#holders.get(keyspace) ?? this.#rest
      const batch = batches.get(holder) ?? holder.batch()
      batches.set(holder, batch)
      return batch
    }
    return {
      put: (keyspace, key, value) => batchOf(keyspace).put(keyspace, key, value),
      delete: (keyspace, key) => batchOf(keyspace).delete(keyspace, key),
      write: async () => void (await Promise.all([...batches.values()].map((batch) => batch.write()))),
    }
  }

  /** Forgets the keyspaces in memory whose names end so, with their checkpoints. */
  release(suffix: string): void {
    for (const name of this.#inMemory.keys()) if (name.endsWith(suffix)) this.#inMemory.delete(name)
  }

  close(): Promise<void> {
    this.#inMemory.clear()
    return this.#rest.close()
  }

  destroy(): Promise<void> {
    this.#inMemory.clear()
    return this.#rest.destroy()
  }

  #holderOf(name: string): Store {
    if (!this.#prefixes.some((prefix) => name.startsWith(prefix))) return this.#rest
    const holder = this.#inMemory.get(name) ?? new MemoryStore()
    this.#inMemory.set(name, holder)
    return holder
  }
}
