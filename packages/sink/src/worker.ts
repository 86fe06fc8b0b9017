import { setImmediate as nextTurn } from 'node:timers/promises'
import {
  abortable,
  coalesce,
  deferred,
  delay,
  type Fetched,
  ignore,
  type Lease,
  type PartitionWorker,
  type Revocation,
  type SinkProgress,
  type SinkStatus,
  type Tally,
  upTo,
  type Wait,
} from '#core'
import { Committer, type Crew } from './committer.ts'
import { DeadLetters } from './dead-letters/dead-letters.ts'
import { asSinkError, sinkFailed } from './errors.ts'
import { Maintenance } from './maintenance/maintenance.ts'
import type { Mode, SinkParts } from './mode.ts'
import { MS_PER_PAUSE } from './pace.ts'
import { restart, SinkPartition } from './partition.ts'
import { Reporter } from './reporter.ts'
import { retrier } from './retry.ts'
import { announce } from './start/group-offsets.ts'
import { Pins } from './start/pins.ts'
import { tableFacts } from './table/facts.ts'
import { KnownMarks } from './table/known-marks.ts'
import { keepMarksFresh } from './table/renewal.ts'
import { missedTombstones, takeOver } from './takeover.ts'

/** A drain asks again at once, and each answer costs requests to storage. */
const ELSEWHERE_POLL_MS = 100
const COMMIT = { for: 'commit', message: 'A commit to the Delta table has not ended.' } as const

/** Gathers the records of this instance's partitions, and decides when they are committed. */
export class SinkWorker implements PartitionWorker {
  readonly positionsElsewhere: PartitionWorker['positionsElsewhere']
  readonly delta: NonNullable<PartitionWorker['delta']> = {
    refresh: () => this.#parts.target.latest(),
    facts: () => ({
      location: this.#parts.spec.location,
      table: tableFacts(this.#parts.target.log),
      waitingRecords: this.#waiting.rows,
      partitions: [...this.#owned.values()].map((owner) => owner.freshness),
    }),
  }
  readonly #parts: SinkParts
  readonly #crew: Crew
  readonly #committer: Committer
  readonly #maintenance: Maintenance
  /** Its owner does what only one instance needs to. */
  readonly #leadPartition: number
  readonly #owned = new Map<number, SinkPartition>()
  readonly #waiting = { rows: 0, bytes: 0 }
  /** Resolved when the waiting records are handed to a flush, or dropped. */
  #room = deferred()
  #timer: NodeJS.Timeout | undefined
  readonly #taken: Tally

  constructor(parts: SinkParts, mode: Mode) {
    const { spec, host } = parts
    this.#parts = parts
    this.#taken = host.runtime.monitor.of(spec.name).meters.read.of(spec.source.name)
    this.#leadPartition = firstPartitionTaken(parts)
    this.#maintenance = new Maintenance(spec, host.runtime.logger, this.#leadPartition)
    const reporter = new Reporter(
      parts,
      () => this.#progress(),
      () => this.#maintenance.committed(),
    )
    const deadLetters = spec.deadLetters && new DeadLetters(parts, spec.deadLetters)
    this.#crew = {
      mode,
      reporter,
      deadLetters,
      retry: retrier(parts, reporter),
      pins: new Pins(parts),
      known: new KnownMarks(parts),
    }
    this.#committer = new Committer(parts, this.#crew)
    if (!spec.commitOffsets) this.positionsElsewhere = (partitions, signal) => this.#storedPositions(partitions, signal)
  }

  async open(): Promise<void> {
    const { spec, target } = this.#parts
    const { deadLetters } = this.#crew
    await deadLetters?.open().catch((error) => Promise.reject(asSinkError(spec, error)))
    this.#maintenance.keep(() => target.log, spec.mode)
    if (deadLetters?.log) this.#maintenance.keep(() => deadLetters.log, 'append')
  }

  async assign(partition: number, lease: Lease, signal: AbortSignal): Promise<number[]> {
    const { spec, host } = this.#parts
    const { mode, retry, reporter, known } = this.#crew
    const owner = new SinkPartition(spec.source.name, partition, lease, host.runtime.signal)
    this.#owned.set(partition, owner)
    try {
      const offset = await abortable(takeOver(this.#parts, this.#crew, this.#committer, owner, signal), signal)
      await abortable(
        retry(signal, async () => mode.assigned?.(partition, signal)),
        signal,
      )
      owner.startAt(offset)
      // At once, because the group's offset is ahead of a table that was deleted or rebuilt.
      await abortable(announce(this.#parts, [owner]), signal)
      this.#maintenance.assigned(partition)
      if (partition === this.#leadPartition) keepMarksFresh(this.#parts, known, owner.life.signal).catch(ignore)
      return [offset]
    } catch (error) {
      owner.life.abort()
      throw signal.aborted ? error : reporter.failed(error)
    }
  }

  destination(): string | undefined {
    return this.#parts.target.id
  }

  take(_input: number, fetched: Fetched): Promise<void> {
    const owner = this.#owned.get(fetched.partition)
    if (owner === undefined) return Promise.resolve()
    const heardAt = Date.now()
    owner.end = fetched.highWatermark
    // A failure stays in the chain, so nothing is taken past it.
    owner.taking = owner.taking.then(() => this.#gather(owner, fetched, heardAt))
    return owner.taking
  }

  readonly flush = coalesce(async (): Promise<void> => {
    clearTimeout(this.#timer)
    this.#timer = undefined
    const owners = [...this.#owned.values()].filter((owner) => owner.isLive && owner.position !== undefined)
    // Without the group's offsets, only the table can tell others that markers were passed.
    const cuts = owners.map((owner) => owner.cut(!this.#parts.spec.commitOffsets))
    this.#recount()
    try {
      await this.#crew.reporter.commits.during(this.#committer.commit(cuts), COMMIT)
    } catch (error) {
      // These records are gone from memory, so no later ones may be committed.
      for (const owner of owners) owner.life.abort()
      throw this.#crew.reporter.failed(error)
    }
    await announce(this.#parts, owners)
  })

  async revoke(partitions: readonly number[], { commit, patience }: Revocation): Promise<void> {
    const flushed = commit ? this.flush() : Promise.resolve()
    try {
      if (commit) await abortable(flushed, patience)
    } catch (error) {
      if (!patience.aborted) throw error
      // The next owner reads these records again. The flush goes on for the other partitions, which halt if it fails.
      flushed.catch((failure) => this.#parts.host.fail(failure))
    } finally {
      for (const partition of partitions) {
        this.#owned.get(partition)?.life.abort()
        this.#owned.delete(partition)
      }
      this.#recount()
      this.#maintenance.revoked(partitions)
      await this.#committer.landed()
    }
  }

  position(partition: number): number | undefined {
    return this.#owned.get(partition)?.position
  }

  status(): Readonly<Record<string, number>> {
    const { reporter, mode } = this.#crew
    return { recordsTaken: this.#taken.records, ...reporter.counts, ...mode.counts, ...this.#maintenance.counts }
  }

  waits(): Wait[] {
    const { retries, commits } = this.#crew.reporter
    return [...retries.values(), ...commits.current]
  }

  sinkStatus(): SinkStatus {
    const { rows: waitingRecords, bytes: waitingBytes } = this.#waiting
    const { location } = this.#parts.spec
    return { location, ...this.#crew.reporter.last, waitingRecords, waitingBytes, partitions: this.#progress() }
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer)
    await Promise.all([this.#committer.close(), this.#maintenance.close(), this.#crew.deadLetters?.close()])
  }

  #progress(): SinkProgress[] {
    const running = [...this.#owned.values()].filter(({ position }) => position !== undefined)
    return running.map(({ progress }) => progress).sort((a, b) => a.partition - b.partition)
  }

  async #storedPositions(partitions: readonly number[], signal: AbortSignal): Promise<(number | undefined)[]> {
    const { pins, retry } = this.#crew
    await delay(ELSEWHERE_POLL_MS, signal)
    const stored = await retry(signal, async () => {
      const snapshot = await this.#parts.target.latest()
      return Promise.all(partitions.map((partition) => pins.read(snapshot, partition)))
    })
    // Offset 0 stands for the topic's start, wherever that is.
    return stored.map((start) => start?.offset || undefined)
  }

  async #gather(owner: SinkPartition, fetched: Fetched, heardAt: number): Promise<void> {
    if (!owner.isLive) return
    owner.needsRepair ||= missedTombstones(this.#parts, owner.caughtUpAt, heardAt)
    let due = performance.now() + MS_PER_PAUSE
    for (const batch of fetched.batches) {
      if (performance.now() > due) {
        await nextTurn()
        due = performance.now() + MS_PER_PAUSE
      }
      while (owner.isLive && this.#isFull()) await this.#room.promise
      if (!owner.isLive) return
      const { rows, bytes } = owner
      owner.add(fetched, batch)
      this.#taken.records += owner.rows - rows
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
    restart(this.#parts.host, owner, 'it was behind for longer than the topic keeps tombstones')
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
}

function firstPartitionTaken({ spec, host }: SinkParts): number {
  const has = `the topic has partitions 0 to ${host.partitions - 1}`
  const missing = spec.listedPartitions.find((partition) => partition >= host.partitions)
  if (missing !== undefined) throw sinkFailed(spec, `the option partitions names ${missing}, but ${has}.`)
  const first = upTo(host.partitions).find((partition) => spec.takes === undefined || spec.takes(partition))
  if (first === undefined) throw sinkFailed(spec, `${has}, and the option partitions takes none of them.`)
  return first
}
