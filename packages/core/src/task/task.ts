import type { Committer } from '../commit/committer.ts'
import type { Position } from '../log/log.ts'
import type { Fetched } from '../log/reader.ts'
import { RecordCursor } from '../records/cursor.ts'
import type { TableCopy } from '../tables/table-copy.ts'
import { abortable, childController, delay, ignore } from '../util/async.ts'
import { at } from '../util/numbers.ts'
import type { BoundInput } from './edges.ts'
import type { ErrorPolicy, GroupCounts } from './error-policy.ts'
import { handle, type Outcome } from './handle.ts'
import { Effects, type TaskScope } from './record-context.ts'
import type { SealedTable } from './task-table.ts'

export interface TaskOptions {
  readonly partition: number
  readonly scope: TaskScope
  /** Where each input starts. */
  readonly offsets: readonly number[]
  readonly committer: Committer
  readonly policy: ErrorPolicy
  readonly counts: GroupCounts
  /** Aborts when the task must begin no further record. */
  readonly signal: AbortSignal
}

/** One task's share of one commit. */
export interface SealedWork {
  readonly partition: number
  /** Those of all inputs, or none when the task has done nothing. */
  readonly offsets: readonly Position[]
  readonly table: SealedTable | undefined
  finish(): void
}

/** Runs the records of one partition number, one at a time, and keeps their effects and offsets in step. */
export class Task {
  /** For each input, the offset below which everything is committed. */
  committed: readonly number[]
  readonly #options: TaskOptions
  readonly #scope: TaskScope
  readonly #committer: Committer
  readonly #copies: readonly TableCopy[]
  readonly #positions: number[]
  readonly #closed = childController()
  #open = true
  #moved = false
  #waitingAt: RecordCursor | undefined
  #queue: Promise<void> = Promise.resolve()

  constructor(options: TaskOptions) {
    const { scope } = options
    this.#options = options
    this.#scope = scope
    this.#committer = options.committer
    this.#copies = [...scope.joins.values(), ...scope.edges.lookups.values()].map((reader) => reader.copy)
    this.#positions = [...options.offsets]
    this.committed = options.offsets
  }

  take(input: number, fetched: Fetched): Promise<void> {
    // Asked now, so that the tables catch up while earlier records are handled.
    const tablesCaughtUp = fetched.batches.length > 0 ? this.#catchUpTables() : undefined
    tablesCaughtUp?.catch(ignore)
    this.#queue = this.#queue.then(async () => {
      await tablesCaughtUp
      await this.#consume(input, fetched)
    })
    return abortable(this.#queue, this.#closed.signal)
  }

  /** After the signal has aborted: resolves when the handler that was running has ended. */
  idle(): Promise<void> {
    return this.#queue.catch(ignore).then(() => {
      this.#waitingAt = undefined
    })
  }

  /** The record whose handler or retry is being waited for. */
  get waitingAt(): Position | undefined {
    const cursor = this.#waitingAt
    return cursor && { topic: cursor.fetched.topic, partition: cursor.fetched.partition, offset: cursor.offset }
  }

  /** A handler that is still running will have no effect. */
  abandon(): void {
    this.#open = false
    this.#closed.abort()
  }

  close(): void {
    this.abandon()
    this.#scope.table?.close()
    for (const reader of this.#scope.joins.values()) reader.close()
  }

  includeInNextCommit(): void {
    this.#moved = true
  }

  seal(): SealedWork {
    const { partition } = this.#options
    const positions = [...this.#positions]
    const inputs = this.#moved ? this.#scope.edges.inputs : []
    const table = this.#scope.table?.seal()
    this.#moved = false
    return {
      partition,
      offsets: inputs.map(({ stream }, input) => ({ topic: stream.name, partition, offset: at(positions, input) })),
      table,
      finish: () => {
        this.committed = positions
        table?.finish()
      },
    }
  }

  #catchUpTables(): Promise<unknown> {
    return Promise.all(this.#copies.map((copy) => copy.catchUp(this.#options.signal)))
  }

  async #consume(index: number, fetched: Fetched): Promise<void> {
    const { signal, counts } = this.#options
    const { pacer } = this.#committer
    const input = at(this.#scope.edges.inputs, index)
    signal.throwIfAborted()
    for (const cursor = new RecordCursor(fetched); cursor.next(); ) {
      if (pacer.due()) {
        await pacer.turn(signal)
        signal.throwIfAborted()
      }
      const outcome = handle(this.#scope, input, cursor)
      if (outcome instanceof Effects) {
        counts.processed++
        this.#apply(outcome, index, cursor)
      } else {
        this.#waitingAt = cursor
        const effects = await this.#seeThrough(outcome, input, cursor)
        this.#waitingAt = undefined
        if (this.#open) this.#apply(effects, index, cursor)
        signal.throwIfAborted()
      }
    }
    if (fetched.nextOffset !== this.#positions[index]) this.#moveTo(index, fetched.nextOffset)
  }

  /** The slow path: an async handler, a failure, or both. */
  async #seeThrough(first: Outcome | Promise<Outcome>, input: BoundInput, cursor: RecordCursor): Promise<Effects> {
    const { signal, policy, counts } = this.#options
    let outcome = await first
    let retries = 0
    while (!(outcome instanceof Effects)) {
      signal.throwIfAborted()
      if (outcome.stage === 'state' && outcome.code === 'NOT_READY') await this.#catchUpTables()
      else {
        const decision = policy.decide(outcome, input, cursor, retries++)
        if (decision instanceof Effects) return decision
        await delay(decision, signal)
      }
      outcome = await handle(this.#scope, input, cursor)
    }
    counts.processed++
    return outcome
  }

  #apply({ id, changed, packed, records }: Effects, input: number, cursor: RecordCursor): void {
    if (changed) this.#scope.table?.set(id, packed, cursor.timestamp)
    if (records !== undefined) for (const record of records) this.#committer.outbox.add(record)
    this.#moveTo(input, cursor.offset + 1)
  }

  #moveTo(input: number, offset: number): void {
    this.#positions[input] = offset
    this.#moved = true
    this.#committer.noteProgress()
  }
}
