import {
  childController,
  type DeltaFacts,
  type Fetched,
  type Lease,
  type RecordBatch,
  RecordCursor,
  type SinkProgress,
  sum,
  type WorkerHost,
} from '#core'

/** Roughly what the objects around a waiting batch take. */
const BATCH_OVERHEAD_BYTES = 300
const DENSE_SHARE = 0.75

/** In place of the time that a mirror was last caught up, so that whoever takes the partition over repairs it. */
export const NEEDS_REPAIR = 0

/** The records that waited in one partition when a flush began. */
export interface Cut {
  readonly owner: SinkPartition
  /** `nextOffset` is past any markers that follow them. */
  readonly records: Fetched
  readonly count: number
  /** `undefined` when only the position moved. */
  readonly lastOffset: number | undefined
  readonly caughtUpAt: number
  /** The earliest timestamp; infinite if there is none. */
  readonly oldest: number
  /** Set for records that a mirror has passed, and writes again in a new shape. They move no position. */
  readonly rewrite?: 'part' | 'last'
}

/** A view keeps alive the whole response that it came in, which is too much when views are a small part of it. */
function copyIfSparse(views: readonly { bytes: Buffer }[]): void {
  const alive = sum([...new Set(views.map(({ bytes }) => bytes.buffer))].map(({ byteLength }) => byteLength))
  if (sum(views.map(({ bytes }) => bytes.length)) >= DENSE_SHARE * alive) return
  for (const view of views) view.bytes = Buffer.from(view.bytes)
}

/** Drops what waits for a partition, and has it taken over afresh. */
export function restart(host: WorkerHost, owner: SinkPartition, reason: string): void {
  if (!owner.isLive) return
  owner.life.abort()
  host.restart(reason, [owner.partition])
}

/**
 * A source partition that this instance owns. Its records wait undecoded, which is the smallest form and the one that
 * can be written again when a commit loses a race or the schema changes.
 */
export class SinkPartition {
  readonly topic: string
  readonly partition: number
  readonly lease: Lease
  /** Aborts when nothing more may be written for the partition. */
  readonly life: AbortController
  /** The last offset in the table, as its `txn` must still say for a commit to follow on. */
  written: number | undefined
  /** All input below it is in the table. */
  position: number | undefined
  /** The position as the group last heard it. */
  announced: number | undefined
  /** The high watermark, as last heard. */
  end = 0
  /** Of the start that was pinned for it. */
  origin = 0
  /** Of its last dead letters. */
  receipt: number | undefined
  /** The offsets past `written` that are dead letters already. */
  deadLettered = new Set<number>()
  /** When the records taken so far last reached the partition's end. */
  caughtUpAt = 0
  /** Set once a mirror may have missed a tombstone. */
  needsRepair = false
  /** Orders the calls of `take`. */
  taking: Promise<void> = Promise.resolve()
  rows = 0
  bytes = 0
  #batches: RecordBatch[] = []
  #ofThisFetch: { bytes: Buffer }[] = []
  #from = 0
  #next = 0
  #lastOffset: number | undefined
  #oldest = Number.POSITIVE_INFINITY
  /** Of the last cut. */
  #oldestCut = Number.POSITIVE_INFINITY
  /** A high watermark seen at some time. Reaching it is being caught up as of then, even if the topic never rests. */
  #chasing: { offset: number; at: number } | undefined

  constructor(topic: string, partition: number, lease: Lease, ...ends: AbortSignal[]) {
    this.topic = topic
    this.partition = partition
    this.lease = lease
    this.life = childController(...ends)
  }

  get isLive(): boolean {
    return !this.life.signal.aborted
  }

  get hasMoved(): boolean {
    return this.#next > this.#from
  }

  get progress(): SinkProgress {
    const { partition, position = 0 } = this
    const end = Math.max(this.end, this.#next)
    return { partition, taken: this.#next, position, end, lag: end - position }
  }

  get freshness(): DeltaFacts['partitions'][number] {
    const oldest = this.position === this.#from ? this.#oldest : Math.min(this.#oldest, this.#oldestCut)
    const oldestWaitingAt = Number.isFinite(oldest) ? oldest : undefined
    return { partition: this.partition, oldestWaitingAt, caughtUpAt: this.caughtUpAt || undefined }
  }

  startAt(offset: number): void {
    this.position = this.#from = this.#next = offset
  }

  add(fetched: Fetched, batch: RecordBatch): void {
    if (batch.count === 0) return
    const { baseOffset, baseTimestamp, appendTime, count } = batch
    const held = { bytes: batch.records() }
    const kept = { baseOffset, baseTimestamp, appendTime, count, records: () => held.bytes }
    const before = this.rows
    for (const cursor = new RecordCursor({ ...fetched, offset: this.#next, batches: [kept] }); cursor.next(); ) {
      this.rows++
      this.#lastOffset = cursor.offset
      this.#next = cursor.offset + 1
      if (cursor.timestamp < this.#oldest && cursor.timestamp >= 0) this.#oldest = cursor.timestamp
    }
    if (this.rows === before) return
    this.#batches.push(kept)
    this.#ofThisFetch.push(held)
    this.bytes += held.bytes.length + BATCH_OVERHEAD_BYTES
  }

  /** After the batches of a fetch. */
  pass({ offset, nextOffset, highWatermark }: Fetched, heardAt: number): void {
    copyIfSparse(this.#ofThisFetch.splice(0))
    this.#next = nextOffset
    if (nextOffset === offset || nextOffset >= highWatermark) this.#chasing = { offset: nextOffset, at: heardAt }
    if (this.#chasing && nextOffset >= this.#chasing.offset) {
      this.caughtUpAt = this.#chasing.at
      this.#chasing = undefined
    }
    if (nextOffset < highWatermark) this.#chasing ??= { offset: highWatermark, at: heardAt }
  }

  /** With `passesMarkers` the table's offset also moves over those after the last record. */
  cut(passesMarkers: boolean): Cut {
    const { topic, partition, bytes } = this
    const caughtUpAt = this.needsRepair ? NEEDS_REPAIR : this.caughtUpAt
    const range = { offset: this.#from, nextOffset: this.#next, highWatermark: this.#next }
    const records = { topic, partition, ...range, batches: this.#batches, bytes }
    const lastOffset = passesMarkers && this.hasMoved ? this.#next - 1 : this.#lastOffset
    const cut = { owner: this, records, count: this.rows, lastOffset, caughtUpAt, oldest: this.#oldest }
    this.#oldestCut = this.#oldest
    this.#oldest = Number.POSITIVE_INFINITY
    this.#batches = []
    this.#from = this.#next
    this.#lastOffset = undefined
    this.rows = this.bytes = 0
    return cut
  }
}
