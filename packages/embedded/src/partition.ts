import { RecordCursor } from '#core'
import { firstIndex, StoredBatch } from './batch.ts'
import type { Append } from './change.ts'
import type { Segment } from './disk/segment.ts'
import type { Policy } from './settings.ts'

const SCAN_BYTES = 1024 * 1024

export interface Slice {
  readonly batches: readonly StoredBatch[]
  readonly nextOffset: number
}

/** Older records are in segment files. Those since the last checkpoint are in the journal, and here in memory. */
export class Partition {
  readonly topic: string
  readonly partition: number
  readonly policy: Policy
  start = 0
  end = 0
  /** Compaction has left at most one record of each key below this offset. */
  cleanBelow = 0
  segments: readonly Segment[] = []
  tail: StoredBatch[] = []
  /** Called when records arrive. */
  readonly watchers = new Set<() => void>()

  constructor(topic: string, partition: number, policy: Policy) {
    this.topic = topic
    this.partition = partition
    this.policy = policy
  }

  /** Gives the batch's first offset. */
  append({ count, baseTimestamp, appendTime, records }: Append): number {
    const baseOffset = this.end
    if (count === 0) return baseOffset
    this.end += count
    const nextOffset = this.end
    this.tail.push(
      new StoredBatch({ baseOffset, nextOffset, count, baseTimestamp, appendTime, cleanedAt: 0, bytes: records }),
    )
    for (const watcher of this.watchers) watcher()
    return baseOffset
  }

  /** Segments that this empties are deleted later, by the cleaner. */
  trim(offset: number): void {
    this.start = Math.max(this.start, offset)
    this.tail = this.tail.slice(firstIndex(this.tail, (batch) => batch.nextOffset > this.start))
  }

  /** At least one batch, unless compaction has left none from `offset` on. */
  async read(offset: number, maxBytes: number): Promise<Slice> {
    for (;;) {
      const segment = this.segments[firstIndex(this.segments, ({ nextOffset }) => nextOffset > offset)]
      if (segment === undefined) return this.#readTail(offset, maxBytes)
      try {
        return await segment.read(offset, maxBytes)
      } catch (error) {
        // Otherwise the cleaner replaced the file during the read.
        if (this.segments.includes(segment)) throw error
      }
    }
  }

  /** There is no index of times, so it reads from the start. */
  async offsetAt(time: number, signal?: AbortSignal): Promise<number | undefined> {
    const { topic, partition, end } = this
    for (let offset = this.start; offset < end; ) {
      signal?.throwIfAborted()
      const slice = await this.read(offset, SCAN_BYTES)
      const cursor = new RecordCursor({ topic, partition, offset, ...slice, highWatermark: end, bytes: 0 })
      while (cursor.next()) if (cursor.timestamp >= time) return cursor.offset
      offset = slice.nextOffset
    }
    return undefined
  }

  #readTail(offset: number, maxBytes: number): Slice {
    const batches: StoredBatch[] = []
    let bytes = 0
    for (let at = firstIndex(this.tail, ({ nextOffset }) => nextOffset > offset); at < this.tail.length; at++) {
      const batch = this.tail[at] as StoredBatch
      bytes += batch.size
      if (bytes > maxBytes && batches.length > 0) break
      batches.push(batch)
    }
    return { batches, nextOffset: batches.at(-1)?.nextOffset ?? this.end }
  }
}
