import { setImmediate as nextTurn } from 'node:timers/promises'
import { backoffMs, childController, delay, hasCode, ignore, messageOf } from '#core'
import type { Snapshot } from '#delta/internal'
import { Draft } from './draft.ts'
import { isAboutRecord, isDeltaError, isLostRace } from './errors.ts'
import type { Mode, SinkParts } from './mode.ts'
import type { Cut, SinkPartition } from './partition.ts'
import { fitTable } from './table/fit.ts'

/** With the back-off, storage may be away for about half a minute. */
const STORAGE_ATTEMPTS = 8

/** Makes the sink's commits, one at a time, each on the condition that its partitions stand where it believes. */
export class Committer {
  readonly counts = { records: 0, commits: 0, rowsWritten: 0, filesWritten: 0, conflicts: 0 }
  readonly #parts: SinkParts
  readonly #mode: Mode
  #turn: Promise<unknown> = Promise.resolve()
  #landing: Promise<unknown> = Promise.resolve()

  constructor(parts: SinkParts, mode: Mode) {
    this.#parts = parts
    this.#mode = mode
    mode.attach?.((work) => this.#inTurn(work))
  }

  /** Moves the position of each cut that is committed. A partition that is lost meanwhile is left out. */
  commit(cuts: readonly Cut[]): Promise<void> {
    for (const { owner, records, lastOffset } of cuts) if (lastOffset === undefined) owner.position = records.nextOffset
    const unwritten = () => cuts.filter(({ owner, records }) => owner.isLive && owner.position !== records.nextOffset)
    if (unwritten().length === 0) return Promise.resolve()
    return this.#inTurn(async () => {
      for (let left = unwritten(); left.length > 0; left = unwritten()) {
        const scope = childController(...left.map(({ owner }) => owner.life.signal))
        try {
          await this.retrying(scope.signal, () => this.#write(left, scope.signal))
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
    const scope = childController(assignment, owner.life.signal)
    const attempt = async () => {
      const snapshot = await target.latest()
      if (snapshot === undefined) return
      // No record has been taken yet, so the repair can follow whatever a former owner has committed meanwhile.
      owner.written = target.marks.offset(snapshot, owner.partition)
      await this.#draft(snapshot, [owner], scope.signal, async (draft) => this.#mode.repair?.(draft, owner.partition))
    }
    return this.#inTurn(() => this.retrying(scope.signal, attempt)).finally(() => scope.abort())
  }

  /**
   * Repeats work that lost a race, and for a while work that storage failed. That is safe after an unknown outcome
   * too: if the commit was made, the next attempt finds other offsets than it expects.
   */
  async retrying<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const { spec, host } = this.#parts
    for (let races = 0, failures = 0; ; ) {
      signal.throwIfAborted()
      try {
        return await work()
      } catch (error) {
        signal.throwIfAborted()
        if (isLostRace(error)) {
          this.counts.conflicts++
          await delay(Math.random() * backoffMs(races++, 5, 2000), signal)
          continue
        }
        // A file goes missing when it is compacted and vacuumed under us. A damaged index starts empty next time.
        const mayPass =
          isDeltaError(error, 'STORAGE', 'FILE_MISSING', 'COMMIT_UNKNOWN') || hasCode(error, 'STORE_DAMAGED')
        if (!mayPass || ++failures === STORAGE_ATTEMPTS) throw error
        host.runtime.logger.warn(
          { sink: spec.name, reason: messageOf(error) },
          'Writing to Delta failed, and is retried.',
        )
        await delay(backoffMs(failures, 125, 16_000), signal)
      }
    }
  }

  /** Drops what waits for a partition, and has it taken over afresh. */
  restart(owner: SinkPartition, reason: string): void {
    if (!owner.isLive) return
    owner.life.abort()
    this.#parts.host.restart(reason, [owner.partition])
  }

  /** Resolves once no commit is on its way to storage. */
  async landed(): Promise<void> {
    await this.#landing
  }

  close(): Promise<void> {
    return this.#inTurn(async () => this.#mode.close?.())
  }

  async #write(cuts: readonly Cut[], signal: AbortSignal): Promise<void> {
    const { target } = this.#parts
    const snapshot = await target.latest()
    for (const { owner } of cuts) {
      if (target.marks.offset(snapshot, owner.partition) === owner.written) continue
      this.restart(owner, 'the Delta table has another offset for it than its buffer started from')
    }
    signal.throwIfAborted()
    const pace = { pause: () => nextTurn().then(() => signal.throwIfAborted()) }
    if (snapshot === undefined) {
      await fitTable(this.#parts, snapshot, cuts, pace)
      return
    }
    const owners = cuts.map(({ owner }) => owner)
    let committed: Snapshot | undefined
    try {
      committed = await this.#draft(snapshot, owners, signal, async (draft) => {
        await this.#mode.write(draft, cuts)
        await this.#mode.beforeCommit?.(draft, cuts)
        for (const cut of cuts) target.marks.advance(draft.transaction, cut)
        return true
      })
    } catch (error) {
      if (isAboutRecord(error) && (await fitTable(this.#parts, snapshot, cuts, pace))) return
      throw error
    }
    for (const { owner, records, lastOffset, count } of cuts) {
      this.counts.records += count
      owner.written = lastOffset
      owner.position = records.nextOffset
    }
    const partitions = owners.map(({ partition }) => partition)
    // Whatever fails here is met again by the next write, which can retry it.
    if (committed) await this.#mode.committed?.(committed, partitions, signal).catch(ignore)
  }

  /** `fill` tells whether there is anything to commit. */
  async #draft(
    snapshot: Snapshot,
    owners: readonly SinkPartition[],
    signal: AbortSignal,
    fill: (draft: Draft) => Promise<boolean | undefined>,
  ): Promise<Snapshot | undefined> {
    const { spec, target } = this.#parts
    const draft = new Draft(snapshot, target.transaction(snapshot, owners), signal)
    try {
      if (!(await fill(draft))) return undefined
      await draft.finishFiles()
      for (const owner of owners) if (owner.lease.lost) owner.life.abort()
      const landing = draft.commit({ sink: spec.name, mode: spec.mode, topic: spec.source.name })
      this.#landing = landing.catch(ignore)
      const committed = await landing
      this.counts.commits++
      this.counts.rowsWritten += draft.counts.rowsWritten
      this.counts.filesWritten += draft.counts.filesWritten
      return committed
    } catch (error) {
      await draft.discard()
      throw error
    }
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#turn.then(work)
    this.#turn = done.catch(ignore)
    return done
  }
}
