import type { Runtime } from '#core'
import type { Snapshot, Transaction } from '#delta/internal'
import type { LastByTableSpec } from '../options/last-by.ts'
import { stampOf } from './format.ts'
import { topicsOf } from './topics.ts'

/** What the appended table's `txn` actions say of a last-by table: its columns, and which rows it has been sent. */
export class FeedMarks {
  readonly #sink: string
  readonly #name: string
  readonly #topicNames: readonly string[]
  /** Stand for the topics' ids, so that topics which are created again are filled again. */
  readonly #topics: readonly string[]
  readonly #columns: string

  constructor(sink: string, spec: LastByTableSpec, runtime: Runtime) {
    this.#sink = sink
    this.#name = spec.name
    this.#topicNames = Object.values(topicsOf(spec)).map(({ name }) => name)
    this.#topics = this.#topicNames.map((name) => stampOf(runtime.topic(name).id))
    this.#columns = JSON.stringify({ key: spec.key, orderBy: spec.orderBy })
  }

  /** Why the table's topics cannot be fed as they are. */
  objection(snapshot: Snapshot): string | undefined {
    for (const { appId } of snapshot.txns()) {
      if (!appId.startsWith(this.#prefix)) continue
      const [, stamps = '', columns] = /^([^:]*):(.*)$/s.exec(appId.slice(this.#prefix.length)) ?? []
      const kept = stamps.split('.').filter((stamp, index) => stamp === this.#topics[index]).length
      if (kept === 0) continue
      if (columns !== this.#columns) {
        return `last-by table ${this.#name} was built with ${columns} and now has ${this.#columns}. Change that back, or give it a new name and location, and it is filled from the appended rows.`
      }
      if (kept < this.#topics.length) {
        return `only some topics of last-by table ${this.#name} were deleted. Delete all of ${this.#topicNames.join(', ')}, and it is filled again from the appended rows.`
      }
    }
    return undefined
  }

  /** Whether it has been sent the rows that the table had when it was added. */
  hasBegun(snapshot: Snapshot): boolean {
    return snapshot.txnVersion(this.#begun) !== undefined
  }

  begin(transaction: Transaction): void {
    transaction.setTxn(this.#begun, 1)
  }

  /** The last offset whose rows it has been sent. */
  offset(snapshot: Snapshot, partition: number): number | undefined {
    const version = snapshot.txnVersion(this.#offsetId(partition))
    return version === undefined ? undefined : Number(version)
  }

  advance(transaction: Transaction, partition: number, offset: number): void {
    transaction.setTxn(this.#offsetId(partition), offset)
  }

  get #prefix(): string {
    return `${this.#sink}:last-by:${this.#name}:`
  }

  get #begun(): string {
    return `${this.#prefix}${this.#topics.join('.')}:${this.#columns}`
  }

  #offsetId(partition: number): string {
    return `${this.#sink}-${partition}:last-by:${this.#name}:${this.#topics[0]}`
  }
}
