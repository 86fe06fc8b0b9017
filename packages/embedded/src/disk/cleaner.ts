import { rm } from 'node:fs/promises'
import { type Logger, messageOf } from '#core'
import type { Committer } from '../committer.ts'
import type { Partition } from '../partition.ts'
import { Compaction } from './compaction.ts'
import type { DiskMedium } from './medium.ts'
import type { Segment } from './segment.ts'

/** A pass costs a checkpoint, which less than this is not worth. */
const MIN_DIRTY_BYTES = 256 * 1024

const bytesOf = (segments: readonly Segment[]): number => segments.reduce((sum, { facts }) => sum + facts.size, 0)

/** Frees disk in the background. It alone removes segments, so those that it is compacting stay where they are. */
export class Cleaner {
  readonly #medium: DiskMedium
  readonly #committer: Committer
  readonly #logger: Logger
  readonly #stopping = new AbortController()
  readonly #timer: NodeJS.Timeout
  #round: Promise<void> | undefined

  constructor(medium: DiskMedium, committer: Committer, logger: Logger, intervalMs: number) {
    this.#medium = medium
    this.#committer = committer
    this.#logger = logger
    this.#timer = setInterval(() => {
      this.#round ??= this.#clean().finally(() => {
        this.#round = undefined
      })
    }, intervalMs).unref()
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer)
    this.#stopping.abort()
    await this.#round
  }

  async #clean(): Promise<void> {
    const partitions = this.#medium.state.allPartitions()
    await this.#attempt({}, async () => {
      // The checkpoint of a quiet log is what lets retention and compaction reach its latest records.
      if (!this.#medium.hasChanges && partitions.every((partition) => expired(partition).length === 0)) return
      await this.#replace(() => partitions.flatMap(dropExpired))
    })
    for (const partition of partitions) {
      const place = { topic: partition.topic, partition: partition.partition }
      if (partition.policy.compacts) await this.#attempt(place, () => this.#compact(partition))
    }
  }

  async #compact(partition: Partition): Promise<void> {
    const { compactionLagMs } = partition.policy
    const young = partition.segments.findIndex(({ facts }) => Date.now() - facts.writtenAt < compactionLagMs)
    const segments = young < 0 ? partition.segments : partition.segments.slice(0, young)
    if (!isDue(partition, segments)) return
    // Between two checkpoints, so that none is appending to them.
    await this.#committer.exclusive(async () => {
      for (const segment of segments) segment.sealed = true
    })
    const compaction = new Compaction(partition, (at) => this.#medium.newSegment(at), this.#stopping.signal)
    const { inputs, outputs, cleanBelow } = await compaction.run(segments)
    await this.#replace(() => {
      partition.segments = [...outputs, ...partition.segments.slice(inputs.length)]
      partition.cleanBelow = cleanBelow
      return inputs
    })
  }

  /** Changes the lists of segments, and deletes the files that `change` gives once no manifest names them. */
  async #replace(change: () => readonly Segment[]): Promise<void> {
    const unused = await this.#committer.exclusive(async () => {
      const segments = change()
      await this.#medium.checkpoint()
      return segments
    })
    for (const { path } of unused) await rm(path, { force: true })
  }

  async #attempt(place: Record<string, unknown>, work: () => Promise<void>): Promise<void> {
    try {
      if (!this.#stopping.signal.aborted) await work()
    } catch (error) {
      if (this.#stopping.signal.aborted) return
      this.#logger.error({ ...place, reason: messageOf(error) }, 'The embedded log could not free disk space.')
    }
  }
}

/** The oldest segments, as far as they are trimmed or past the retention. */
function expired({ segments, start, policy }: Partition): readonly Segment[] {
  let bytes = bytesOf(segments)
  const firstKept = segments.findIndex(({ facts }) => {
    bytes -= facts.size
    return (
      facts.nextOffset > start && Date.now() - facts.writtenAt <= policy.retentionMs && bytes < policy.retentionBytes
    )
  })
  return firstKept < 0 ? segments : segments.slice(0, firstKept)
}

function dropExpired(partition: Partition): readonly Segment[] {
  const segments = expired(partition)
  partition.segments = partition.segments.slice(segments.length)
  partition.trim(segments.at(-1)?.nextOffset ?? 0)
  return segments
}

function isDue({ cleanBelow, policy }: Partition, segments: readonly Segment[]): boolean {
  const dirty = bytesOf(segments.filter(({ nextOffset }) => nextOffset > cleanBelow))
  if (dirty >= Math.min(MIN_DIRTY_BYTES, policy.segmentBytes) && dirty >= bytesOf(segments) * policy.dirtyRatio) {
    return true
  }
  return segments.some(({ facts }) => Date.now() - (facts.tombstonesSince ?? Number.NaN) >= policy.tombstoneMs)
}
