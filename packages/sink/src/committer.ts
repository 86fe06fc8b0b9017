import { abortable, childController, deferred, ignore, sum } from '#core'
import type { Snapshot } from '#delta/internal'
import type { DeadLetters } from './dead-letters/dead-letters.ts'
import { Rejects, RejectsFull } from './dead-letters/rejects.ts'
import { withoutDeadLetters } from './dead-letters/without.ts'
import { Draft } from './draft.ts'
import { isAboutRecord, sinkFailed } from './errors.ts'
import type { Mode, SinkParts } from './mode.ts'
import { paceOf } from './pace.ts'
import { type Cut, restart, type SinkPartition } from './partition.ts'
import type { Reporter } from './reporter.ts'
import type { Retry } from './retry.ts'
import type { Pins } from './start/pins.ts'
import { fitTable } from './table/fit.ts'
import type { KnownMarks } from './table/known-marks.ts'

/** What the worker shares with those who write for it. */
export interface Crew {
  readonly mode: Mode
  readonly reporter: Reporter
  readonly retry: Retry
  readonly pins: Pins
  readonly known: KnownMarks
  readonly deadLetters: DeadLetters | undefined
}

/** What the attempts at one commit share. */
interface Flush {
  readonly began: number
  /** The table as it was when no change to it would take the bad records. */
  unfit?: Snapshot['definition']
  hasLanded?: boolean
}

/** Makes the sink's commits, one at a time, each on the condition that its partitions stand where it believes. */
export class Committer {
  readonly #parts: SinkParts
  readonly #crew: Crew
  #turn: Promise<unknown> = Promise.resolve()
  #landing: Promise<unknown> = Promise.resolve()

  constructor(parts: SinkParts, crew: Crew) {
    this.#parts = parts
    this.#crew = crew
    crew.mode.attach?.((work) => this.#inTurn(work))
  }

  /** Moves the position of each cut that is committed. A partition that is lost meanwhile is left out. */
  commit(cuts: readonly Cut[]): Promise<void> {
    for (const { owner, records, lastOffset } of cuts) if (lastOffset === undefined) owner.position = records.nextOffset
    const unwritten = () => cuts.filter(({ owner, records }) => owner.isLive && owner.position !== records.nextOffset)
    if (unwritten().length === 0) return Promise.resolve()
    const flush: Flush = { began: performance.now() }
    return this.#inTurn(async () => {
      for (let left = unwritten(); left.length > 0; left = unwritten()) {
        const scope = childController(...left.map(({ owner }) => owner.life.signal))
        try {
          await this.#crew.retry(scope.signal, () => this.#write(left.map(withoutDeadLetters), flush, scope.signal))
        } catch (error) {
          if (!scope.signal.aborted) throw error
        } finally {
          scope.abort()
        }
      }
    })
  }

  repair(owner: SinkPartition, assignment: AbortSignal): Promise<void> {
    const { target } = this.#parts
    const { mode, reporter, retry } = this.#crew
    const scope = childController(assignment, owner.life.signal)
    const began = performance.now()
    const attempt = async () => {
      const snapshot = await target.latest()
      if (snapshot === undefined) return
      // No record has been taken yet, so the repair can follow whatever a former owner has committed meanwhile.
      owner.written = target.marks.offset(snapshot, owner.partition)
      const draft = new Draft(snapshot, target.transaction(snapshot, [owner]), scope.signal)
      try {
        if (!(await mode.repair?.(draft, owner.partition))) return
        await draft.finishFiles()
        reporter.committed((await this.#land(draft, [owner])).version, draft, [], 0, began)
      } finally {
        await draft.discard()
      }
    }
    return this.#inTurn(() => retry(scope.signal, attempt)).finally(() => scope.abort())
  }

  /** Commits a cut during a takeover. When the partition is lost meanwhile, it waits for the takeover to be called off. */
  async rewrite(cut: Cut, assignment: AbortSignal): Promise<void> {
    const scope = childController(assignment, cut.owner.life.signal)
    const flush: Flush = { began: performance.now() }
    const attempt = () => this.#write([withoutDeadLetters(cut)], flush, scope.signal)
    try {
      await this.#inTurn(async () => {
        while (!flush.hasLanded) await this.#crew.retry(scope.signal, attempt)
      })
    } catch (error) {
      if (!cut.owner.isLive) await abortable(deferred().promise, assignment)
      throw error
    } finally {
      scope.abort()
    }
  }

  /** Resolves once no commit is on its way to storage. */
  async landed(): Promise<void> {
    await this.#landing
  }

  close(): Promise<void> {
    return this.#inTurn(async () => this.#crew.mode.close?.())
  }

  /** Returns without moving the cuts' positions when it has only cleared the way for the next attempt. */
  async #write(cuts: readonly Cut[], flush: Flush, signal: AbortSignal): Promise<void> {
    const { spec, target } = this.#parts
    const { mode, deadLetters, reporter, pins, known } = this.#crew
    const owners = cuts.map(({ owner }) => owner)
    const snapshot = await this.#followOn(owners, signal)
    if (snapshot === undefined) return this.#create(cuts, signal)

    const rejects = deadLetters && new Rejects(spec.name)
    const draft = new Draft(snapshot, target.transaction(snapshot, owners), signal, rejects)
    const changesTable = async () => {
      if (flush.unfit !== snapshot.definition && (await fitTable(this.#parts, snapshot, cuts, paceOf(signal))))
        return true
      flush.unfit = snapshot.definition
      return false
    }
    let committed: Snapshot
    try {
      const failure = await mode.write(draft, cuts).then(
        () => undefined,
        (error: unknown) => ({ error }),
      )
      const isFull = failure?.error instanceof RejectsFull
      if (failure && !isFull) {
        if (isAboutRecord(failure.error) && (await changesTable())) return
        throw failure.error
      }
      if (rejects?.letters.length) {
        if (await changesTable()) return
        await this.#sendDeadLetters(rejects, owners, signal)
        if (isFull) return
      }
      await mode.beforeCommit?.(draft, cuts)
      for (const cut of cuts) target.marks.advance(draft.transaction, snapshot, cut)
      await draft.finishFiles()
      committed = await this.#land(draft, owners)
    } finally {
      await draft.discard()
    }
    const begun = owners.filter(({ written }) => written === undefined)
    flush.hasLanded = true
    for (const { owner, records, lastOffset, rewrite } of cuts) {
      owner.written = lastOffset
      if (rewrite === undefined) owner.position = records.nextOffset
    }
    const passed = deadLetters ? sum(await Promise.all(owners.map((owner) => deadLetters.passed(owner)))) : 0
    reporter.committed(committed.version, draft, cuts, passed, flush.began)
    await Promise.all(begun.map(({ partition }) => pins.forget(partition)))
    if (begun.length > 0) await known.update().catch(ignore)
    const partitions = owners.map(({ partition }) => partition)
    // Whatever fails here is met again by the next write, which can retry it.
    await mode.committed?.(committed, partitions, signal).catch(ignore)
  }

  /** The table's latest version, if these partitions still stand in it where their owners believe. */
  async #followOn(owners: readonly SinkPartition[], signal: AbortSignal): Promise<Snapshot | undefined> {
    const { host, target } = this.#parts
    const snapshot = await target.latest()
    for (const owner of owners) {
      if (target.marks.offset(snapshot, owner.partition) === owner.written) continue
      restart(host, owner, 'the Delta table has another offset for it than its buffer started from')
    }
    signal.throwIfAborted()
    return snapshot
  }

  async #create(cuts: readonly Cut[], signal: AbortSignal): Promise<void> {
    if (cuts.some(({ count }) => count > 0)) {
      if (await fitTable(this.#parts, undefined, cuts, paceOf(signal))) return
      throw sinkFailed(this.#parts.spec, 'there is no table, and these records give it no columns. Declare a schema.')
    }
    // Markers alone must not choose the table's columns.
    for (const { owner, records } of cuts) {
      await this.#crew.pins.pin(owner, { offset: records.nextOffset, origin: owner.origin }, undefined)
      owner.position = records.nextOffset
    }
  }

  async #sendDeadLetters({ letters }: Rejects, owners: readonly SinkPartition[], signal: AbortSignal): Promise<void> {
    const { deadLetters, reporter } = this.#crew
    // Writing took a while, in which an heir may have made rows of these records.
    await this.#followOn(owners, signal)
    await this.#track(owners, async () => deadLetters?.send(letters, owners, signal))
    reporter.deadLettered(letters.length)
  }

  #land(draft: Draft, owners: readonly SinkPartition[]): Promise<Snapshot> {
    const { name, mode, source } = this.#parts.spec
    return this.#track(owners, () => draft.commit({ sink: name, mode, topic: source.name }))
  }

  /** Calls off the partitions whose lease is lost, and has `landed` wait for the commit. */
  #track<T>(owners: readonly SinkPartition[], commit: () => Promise<T>): Promise<T> {
    for (const owner of owners) if (owner.lease.lost) owner.life.abort()
    const landing = commit()
    this.#landing = landing.catch(ignore)
    return landing
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#turn.then(work)
    this.#turn = done.catch(ignore)
    return done
  }
}
