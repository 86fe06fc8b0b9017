import { setImmediate as nextTurn } from 'node:timers/promises'
import { coalesce } from '#core'
import type { Snapshot } from '#delta/internal'
import type { SinkParts } from '../mode.ts'
import type { SinkPartition } from '../partition.ts'
import { SideFiles } from '../table/side-files.ts'
import { topicIdOf } from './group-offsets.ts'

export interface Start {
  /** The first offset to take. */
  readonly offset: number
  /** Stands for the setting that chose it, so that a sink which ignores the table's offsets seeks only once. */
  readonly origin: number
}

/** The file that holds the topic's partition count at the first start. */
const FIRST = 'first'

interface Request {
  readonly owner: SinkPartition
  readonly start: Start
  readonly snapshot: Snapshot
  isDone: boolean
}

/** Makes a start durable before any record is read, since `latest` would be somewhere else after a restart. */
export class Pins {
  readonly #parts: SinkParts
  /** For a table that cannot be created before its first record. */
  readonly #files: SideFiles<Start & { readonly topicId: string }>
  readonly #counts: SideFiles<{ readonly partitions: number; readonly topicId: string }>
  /** The partitions that are known to have a file. */
  readonly #filed = new Set<number>()
  #requests: Request[] = []

  constructor(parts: SinkParts) {
    this.#parts = parts
    this.#files = new SideFiles(parts, 'starts')
    this.#counts = new SideFiles(parts, 'starts')
  }

  /** Where the partition stands, if the sink has written or pinned anything. */
  async read(
    snapshot: Snapshot | undefined,
    partition: number,
  ): Promise<(Start & { readonly isInLog: boolean }) | undefined> {
    const { marks } = this.#parts.target
    const [written, origin] = [marks.offset(snapshot, partition), marks.origin(snapshot, partition)]
    if (written !== undefined || origin !== undefined)
      return { offset: (written ?? -1) + 1, origin: origin ?? 0, isInLog: true }
    const file = await this.#files.read(String(partition))
    if (file) this.#filed.add(partition)
    return file?.topicId === topicIdOf(this.#parts) ? { ...file, isInLog: false } : undefined
  }

  /** How many partitions the topic had when the sink first started. */
  async firstPartitions(snapshot: Snapshot | undefined): Promise<number | undefined> {
    const file = await this.#counts.read(FIRST)
    if (file?.topicId === topicIdOf(this.#parts)) return file.partitions
    return this.#parts.target.marks.firstPartitions(snapshot)
  }

  /** Once the log says where the partition stands. A file that stayed would pass for the truth if that expired. */
  async forget(partition: number): Promise<void> {
    if (this.#filed.delete(partition)) await this.#files.delete(String(partition))
  }

  /** Loses a race if the partition no longer stands as in `snapshot`. */
  async pin(owner: SinkPartition, { offset, origin }: Start, snapshot: Snapshot | undefined): Promise<void> {
    const start = { offset, origin }
    if (snapshot === undefined) return this.#file(owner.partition, start)
    const request: Request = { owner, start, snapshot, isDone: false }
    while (!request.isDone) {
      owner.life.signal.throwIfAborted()
      this.#requests.push(request)
      await this.#commit()
    }
    await this.forget(owner.partition)
  }

  async #file(partition: number, start: Start): Promise<void> {
    const topicId = topicIdOf(this.#parts)
    if ((await this.firstPartitions(undefined)) === undefined) {
      await this.#counts.write(FIRST, { partitions: this.#parts.host.partitions, topicId })
    }
    this.#filed.add(partition)
    await this.#files.write(String(partition), { ...start, topicId })
  }

  /** One commit serves the partitions that are taken over together. */
  readonly #commit = coalesce(async (): Promise<void> => {
    const { spec, target } = this.#parts
    await nextTurn()
    const latest = await target.latest().catch((error) => {
      // Whoever asked chooses afresh, and the former choice must not be committed for them later.
      this.#requests = []
      throw error
    })
    const requests = this.#requests.splice(0).filter(({ owner }) => owner.isLive)
    if (latest === undefined || requests.length === 0) return
    const transaction = target.transaction(
      latest,
      requests.map(({ owner }) => owner),
    )
    for (const { owner, start, snapshot } of requests) target.marks.pin(transaction, snapshot, owner.partition, start)
    const parameters = { sink: spec.name, startedPartitions: requests.length }
    const committed = await transaction.commit({ operation: 'STREAMING UPDATE', parameters, maintain: false })
    for (const request of requests) {
      request.owner.written = target.marks.offset(committed, request.owner.partition)
      request.isDone = true
    }
  })
}
