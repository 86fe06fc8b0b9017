import { abortable, coalesce, deferred, type Fetched, type Lease, type PartitionWorker, type Revocation } from '#core'
import { Committer } from './committer.ts'
import { asSinkError } from './errors.ts'
import type { Mode, SinkParts } from './mode.ts'
import { SinkPartition } from './partition.ts'
import { missedTombstones, takeOver } from './takeover.ts'

/** Gathers the records of this instance's partitions, and decides when they are committed. */
export class SinkWorker implements PartitionWorker {
  readonly #parts: SinkParts
  readonly #mode: Mode
  readonly #committer: Committer
  readonly #owned = new Map<number, SinkPartition>()
  readonly #waiting = { rows: 0, bytes: 0 }
  /** Resolved when the waiting records are handed to a flush, or dropped. */
  #room = deferred()
  #timer: NodeJS.Timeout | undefined
  #recordsTaken = 0

  constructor(parts: SinkParts, mode: Mode) {
    this.#parts = parts
    this.#mode = mode
    this.#committer = new Committer(parts, mode)
  }

  async assign(partition: number, lease: Lease, signal: AbortSignal): Promise<number[]> {
    const { spec, host } = this.#parts
    const owner = new SinkPartition(spec.source.name, partition, lease, host.runtime.signal)
    this.#owned.set(partition, owner)
    try {
      const offset = await abortable(takeOver(this.#parts, this.#committer, owner, signal), signal)
      const assigned = this.#committer.retrying(signal, async () => this.#mode.assigned?.(partition, signal))
      await abortable(assigned, signal)
      owner.startAt(offset)
      // At once, because the group's offset is ahead of a table that was deleted or rebuilt.
      await abortable(this.#announce([owner]), signal)
      return [offset]
    } catch (error) {
      owner.life.abort()
      throw signal.aborted ? error : asSinkError(spec, error)
    }
  }

  destination(): string | undefined {
    return this.#parts.target.id
  }

  take(_input: number, fetched: Fetched): Promise<void> {
    const owner = this.#owned.get(fetched.partition)
    if (owner === undefined) return Promise.resolve()
    const heardAt = Date.now()
    // A failure stays in the chain, so nothing is taken past it.
    owner.taking = owner.taking.then(() => this.#gather(owner, fetched, heardAt))
    return owner.taking
  }

  readonly flush = coalesce(async (): Promise<void> => {
    clearTimeout(this.#timer)
    this.#timer = undefined
    const owners = [...this.#owned.values()].filter((owner) => owner.isLive && owner.position !== undefined)
    const cuts = owners.map((owner) => owner.cut())
    this.#recount()
    try {
      await this.#committer.commit(cuts)
    } catch (error) {
      // These records are gone from memory, so no later ones may be committed.
      for (const owner of owners) owner.life.abort()
      throw asSinkError(this.#parts.spec, error)
    }
    await this.#announce(owners)
  })

  async revoke(partitions: readonly number[], { commit, patience }: Revocation): Promise<void> {
    try {
      if (commit) await abortable(this.flush(), patience)
    } catch (error) {
      // The next owner reads the records again.
      if (!patience.aborted) throw error
    } finally {
      for (const partition of partitions) {
        this.#owned.get(partition)?.life.abort()
        this.#owned.delete(partition)
      }
      this.#recount()
      await this.#committer.landed()
    }
  }

  position(partition: number): number | undefined {
    return this.#owned.get(partition)?.position
  }

  status(): Readonly<Record<string, number>> {
    return { recordsTaken: this.#recordsTaken, ...this.#committer.counts, ...this.#mode.counts }
  }

  close(): Promise<void> {
    clearTimeout(this.#timer)
    return this.#committer.close()
  }

  async #gather(owner: SinkPartition, fetched: Fetched, heardAt: number): Promise<void> {
    if (!owner.isLive) return
    owner.needsRepair ||= missedTombstones(this.#parts, owner.caughtUpAt, heardAt)
    for (const batch of fetched.batches) {
      while (owner.isLive && this.#isFull()) await this.#room.promise
      if (!owner.isLive) return
      const { rows, bytes } = owner
      owner.add(fetched, batch)
      this.#recordsTaken += owner.rows - rows
      this.#waiting.rows += owner.rows - rows
      this.#waiting.bytes += owner.bytes - bytes
      if (this.#isFull()) this.#flushInBackground()
    }
    const caughtUpBefore = owner.caughtUpAt
    owner.pass(fetched, heardAt)
    if (owner.hasMoved) this.#schedule()
    // Only once it has caught up, so that a mirror which is always behind still makes progress.
    if (!owner.needsRepair || !owner.isLive || owner.caughtUpAt === caughtUpBefore) return
    await this.flush()
    this.#committer.restart(owner, 'it was behind for longer than the topic keeps tombstones')
  }

  #isFull(): boolean {
    const { flushRows, flushBytes } = this.#parts.spec
    return this.#waiting.rows >= flushRows || this.#waiting.bytes >= flushBytes
  }

  #recount(): void {
    const waiting = Object.assign(this.#waiting, { rows: 0, bytes: 0 })
    for (const { rows, bytes, isLive } of this.#owned.values()) {
      if (!isLive) continue
      waiting.rows += rows
      waiting.bytes += bytes
    }
    this.#room.resolve()
    this.#room = deferred()
  }

  #schedule(): void {
    this.#timer ??= setTimeout(() => this.#flushInBackground(), this.#parts.spec.flushIntervalMs)
  }

  #flushInBackground(): void {
    this.flush().catch((error) => this.#parts.host.fail(error))
  }

  /** The group's offsets decide nothing. They are for lag tools, and for the `drain` of other instances. */
  async #announce(owners: readonly SinkPartition[]): Promise<void> {
    const moved = owners.filter(({ isLive, position, announced }) => isLive && position !== announced)
    for (const lease of new Set(moved.map((owner) => owner.lease))) {
      const held = moved.filter((owner) => owner.lease === lease)
      const offsets = held.map(({ topic, partition, position = 0 }) => ({ topic, partition, offset: position }))
      await lease.commitOffsets(offsets)
      for (const owner of held) owner.announced = owner.position
    }
  }
}
