import { MillraceError } from '../errors.ts'
import type { Lease } from '../log/membership.ts'
import type { OutgoingBatch, TransactionalProducer } from '../log/producer.ts'
import type { Store } from '../store/store.ts'
import { Pacer } from '../task/pacer.ts'
import type { SealedWork, Task } from '../task/task.ts'
import { abortable, childController, coalesce, ignore } from '../util/async.ts'
import { at } from '../util/numbers.ts'
import type { WorkerHost } from '../worker/partition-worker.ts'
import { atLeastOnce } from './at-least-once.ts'
import { formatMark } from './changelog-mark.ts'
import { Outbox } from './outbox.ts'

export interface CommitterOptions {
  readonly host: WorkerHost
  readonly lease: Lease
  readonly store: Store
  readonly transactional: boolean
  readonly changelog: string | undefined
  onCommit(): void
}

/**
 * Commits the work of a group's tasks on this instance: first to the log, then to the store. It lives for one lease,
 * and its first failure ends it, because all later work was built on the commit that failed.
 */
export class Committer {
  readonly outbox = new Outbox()
  readonly tasks = new Set<Task>()
  readonly pacer: Pacer
  /** Resolves once an earlier transaction under this instance's id is decided. */
  readonly connected: Promise<TransactionalProducer>
  /** Commits all work that is finished when it is called. */
  readonly flush = coalesce(() => this.#commitOrEnd())

  readonly #options: CommitterOptions
  readonly #ended: AbortController
  #timer: NodeJS.Timeout | undefined
  #requested = false
  #lastBegunAt = Number.NEGATIVE_INFINITY

  constructor(options: CommitterOptions) {
    const { runtime, transactionalId } = options.host
    const { compression, transactionTimeoutMs: timeoutMs, sessionTimeoutMs, pendingBytes } = runtime.settings
    this.#options = options
    this.#ended = childController(runtime.signal)
    this.pacer = new Pacer(
      () => this.outbox.bytes >= pendingBytes,
      () => this.#request(),
    )
    this.connected = options.transactional
      ? runtime.log.transactionalProducer({ transactionalId, timeoutMs, compression }, this.#ended.signal)
      : Promise.resolve(atLeastOnce(runtime.log.producer({ compression }), options.changelog, sessionTimeoutMs))
    this.connected.catch(ignore)
  }

  /** Called for every record. After a quiet spell the commit begins at once. */
  noteProgress(): void {
    if (this.#timer !== undefined) return
    const { commitIntervalMs } = this.#options.host.runtime.settings
    const wait = Math.max(0, this.#lastBegunAt + commitIntervalMs - performance.now())
    this.#timer = setTimeout(() => this.#request(), wait)
  }

  /** Drops what is not committed. A commit under way has an unknown outcome, but leaves the store alone afterwards. */
  async close(): Promise<void> {
    this.#ended.abort(new MillraceError('COMMIT_INTERRUPTED', 'The partitions were revoked.'))
    clearTimeout(this.#timer)
    await this.connected.then((producer) => producer.close(), ignore)
    await this.flush().catch(ignore)
  }

  #request(): void {
    if (this.#requested) return
    this.#requested = true
    this.flush().catch(ignore)
  }

  async #commitOrEnd(): Promise<void> {
    const { signal } = this.#ended
    signal.throwIfAborted()
    try {
      await this.#commit(signal)
    } catch (error) {
      if (!signal.aborted) {
        this.#ended.abort(error)
        this.#options.host.fail(error)
      }
      throw signal.reason
    }
  }

  async #commit(signal: AbortSignal): Promise<void> {
    const { lease, store, onCommit } = this.#options
    const producer = await this.connected

    // Nothing is awaited between these lines, so the records, the changed entries and the offsets are one cut.
    clearTimeout(this.#timer)
    this.#timer = undefined
    this.#requested = false
    this.#lastBegunAt = performance.now()
    const sealed = [...this.tasks].map((task) => task.seal())
    const batches = this.outbox.take()
    this.pacer.resume()

    const offsets = sealed.flatMap((work) => work.offsets)
    if (offsets.length > 0) {
      const notes = (baseOffsets: readonly number[]) => this.#marks(this.#changelogEnds(sealed, batches, baseOffsets))
      const baseOffsets = await abortable(producer.commit({ batches, offsets, lease, notes }), signal)
      const ends = this.#changelogEnds(sealed, batches, baseOffsets)
      for (const { partition, table } of sealed) if (table) table.offset = ends.get(partition) ?? table.offset
      onCommit()
    }

    const changed = sealed.filter((work) => work.table?.needsWriting(lease.confirmedAt))
    if (changed.length > 0) {
      const batch = store.batch()
      for (const work of changed) await work.table?.addTo(batch, lease.confirmedAt)
      await batch.write()
    }
    for (const work of sealed) work.finish()
  }

  /** For each task's partition, the offset after its last changelog record. */
  #changelogEnds(sealed: readonly SealedWork[], batches: readonly OutgoingBatch[], baseOffsets: readonly number[]) {
    const { changelog, transactional } = this.#options
    const ends = new Map(sealed.flatMap(({ partition, table }) => (table ? [[partition, table.offset] as const] : [])))
    for (const [index, { topic, partition, count }] of batches.entries()) {
      if (topic !== changelog) continue
      const base = at(baseOffsets, index)
      const expected = ends.get(partition) ?? 0
      // Without transactions there are no markers, so a gap is another writer's records, which the store lacks.
      if (base < expected || (base > expected && !transactional)) {
        const problem = `${topic} partition ${partition} was at offset ${base}, where this instance had left it at ${expected}.`
        throw new MillraceError('COMMIT_INTERRUPTED', problem)
      }
      ends.set(partition, base + count)
    }
    return ends
  }

  #marks(ends: ReadonlyMap<number, number>): Map<number, string> {
    const { changelog, host } = this.#options
    if (changelog === undefined) return new Map()
    const topicId = host.runtime.topic(changelog).id
    return new Map([...ends].map(([partition, offset]) => [partition, formatMark({ topicId, offset })]))
  }
}
