import type { Runtime } from '../app/runtime.ts'
import type { Table } from '../definitions/topic.ts'
import { MillraceError, messageOf } from '../errors.ts'
import type { Logger } from '../logger.ts'
import type { KeyRange } from '../store/store.ts'
import { callListener } from '../util/async.ts'
import { checkOptions, rule, wholeNumber } from '../util/options.ts'
import { preview } from '../util/preview.ts'
import type { Change } from './partition-copy.ts'
import type { TableCopy } from './table-copy.ts'
import { TableFormat } from './table-format.ts'
import { notReady } from './table-reader.ts'

export interface RangeOptions<K> {
  /** The first key, included. */
  readonly from?: K
  /** The end, not included. */
  readonly to?: K
  /** For string keys. */
  readonly prefix?: K & string
  readonly limit?: number
}

export interface ViewEntry<V, K> {
  readonly key: K
  readonly value: V
}

export interface ViewChange<V, K> {
  readonly key: K
  /** Undefined when the key was deleted. */
  readonly value: V | undefined
  readonly partition: number
  readonly offset: number
  readonly timestamp: number
}

/** A local, read-only copy of a whole table. Until it is restored, reads reject with NOT_READY: never with "absent". */
export interface View<V = unknown, K = string, Name extends string = string> {
  readonly table: Table<V, K, Name>
  readonly ready: boolean
  /** The value, or `undefined` when the table lacks the key. */
  get(key: K): Promise<V | undefined>
  has(key: K): Promise<boolean>
  /** Entries in key order, as they were when iteration began. */
  range(options?: RangeOptions<K>): AsyncIterable<ViewEntry<V, K>>
  /** Calls the listener after each change is stored, those of a restore included. Gives a function that ends this. */
  subscribe(listener: (change: ViewChange<V, K>) => unknown): () => void
}

const anything = rule('a key', () => true)
const rangeRules = {
  from: anything,
  to: anything,
  prefix: rule('a string', (value) => typeof value === 'string'),
  limit: wholeNumber(0),
}

export class TableView<V, K, Name extends string> implements View<V, K, Name> {
  readonly table: Table<V, K, Name>
  readonly #format: TableFormat<V, K>
  readonly #logger: Logger
  readonly #listeners = new Set<{ readonly listener: (change: ViewChange<V, K>) => unknown }>()
  #copy: TableCopy | undefined
  #closed = false

  constructor(table: Table<V, K, Name>, logger: Logger) {
    this.table = table
    this.#format = new TableFormat(table)
    this.#logger = logger
  }

  get ready(): boolean {
    return !this.#closed && this.#copy?.ready === true
  }

  async get(key: K): Promise<V | undefined> {
    const id = this.#format.keys.idOf(key)
    return this.#format.fromPacked(id, this.#format.values.loadPacked(this.#readable().keyspace, id))
  }

  async has(key: K): Promise<boolean> {
    const id = this.#format.keys.idOf(key)
    return this.#readable().keyspace.get(id) !== undefined
  }

  async *range(options: RangeOptions<K> = {}): AsyncIterable<ViewEntry<V, K>> {
    checkOptions(`range of ${this.table.name}`, options, rangeRules)
    const bounds = this.#bounds(options)
    let left = options.limit ?? Number.POSITIVE_INFINITY
    for await (const page of this.#readable().keyspace.scan(bounds)) {
      for (const [id, bytes] of page) {
        // Keys that share a prefix are neighbours, and the scan starts at or after the first of them.
        if (left-- === 0 || !id.startsWith(options.prefix ?? '')) return
        yield { key: this.#format.keys.keyOf(id), value: this.#format.fromBytes(id, bytes) }
      }
    }
  }

  subscribe(listener: (change: ViewChange<V, K>) => unknown): () => void {
    if (typeof listener !== 'function') {
      throw new MillraceError('INVALID_ARGUMENT', `subscribe takes a function, but got ${preview(listener)}.`)
    }
    const subscription = { listener }
    this.#listeners.add(subscription)
    return () => void this.#listeners.delete(subscription)
  }

  open(runtime: Runtime): void {
    this.#copy = runtime.wholeTable(this.table.name)
    this.#copy.observers.add({
      changed: (changes) => {
        try {
          this.#notify(changes)
        } catch (unreadable) {
          runtime.fail(unreadable)
        }
      },
    })
  }

  close(): void {
    this.#closed = true
  }

  #readable(): TableCopy {
    const topic = this.table.name
    if (this.#closed) {
      throw new MillraceError('INVALID_STATE', `The view of ${topic} cannot be read: its app has stopped.`, { topic })
    }
    if (this.#copy === undefined) {
      throw new MillraceError('NOT_READY', `The view of ${topic} is not ready. Await app.start() first.`, { topic })
    }
    if (!this.#copy.ready) throw notReady(topic)
    return this.#copy
  }

  #bounds({ from, to, prefix }: RangeOptions<K>): KeyRange {
    const { keys } = this.#format
    const starts = [from, prefix].filter((key) => key !== undefined).map((key) => keys.idOf(key))
    if (prefix !== undefined && starts.at(-1) !== prefix) {
      throw new MillraceError('INVALID_ARGUMENT', `${this.table.name} does not have string keys. Use from and to.`)
    }
    starts.sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)))
    return { from: starts.at(-1), to: to === undefined ? undefined : keys.idOf(to) }
  }

  /** Throws for an entry that cannot be read, which the listeners would otherwise miss. */
  #notify(changes: readonly Change[]): void {
    if (this.#listeners.size === 0) return
    const format = this.#format
    for (const { id, value, partition, offset, timestamp } of changes) {
      const report = (error: unknown) =>
        this.#logger.error({ topic: format.topic, partition, offset }, `A view's listener failed: ${messageOf(error)}`)
      for (const { listener } of this.#listeners) {
        const decoded = value === null ? undefined : format.fromBytes(id, value)
        const change = { key: format.keys.keyOf(id), value: decoded, partition, offset, timestamp }
        callListener(() => listener(change), report)
      }
    }
  }
}
