import { MillraceError } from '../errors.ts'
import type { Fetched, RecordBatch } from '../log/reader.ts'
import { VarintReader } from './varint.ts'

const NOTHING: Buffer = Buffer.alloc(0)

/** Steps through fetched records in place: it finds each record's fields, and decodes and allocates nothing. */
export class RecordCursor {
  readonly fetched: Fetched
  /** The buffer that the current record's positions point into. */
  bytes = NOTHING
  offset = -1
  timestamp = -1
  keyStart = 0
  /** -1 for null. */
  keyLength = -1
  valueStart = 0
  /** -1 for null. */
  valueLength = -1
  headersStart = 0
  recordEnd = 0

  readonly #reader = new VarintReader(NOTHING)
  #batch: RecordBatch | undefined
  #nextBatch = 0
  #leftInBatch = 0

  constructor(fetched: Fetched) {
    this.fetched = fetched
  }

  /** Moves to the next record at or past the fetch's offset. False when there is none. */
  next(): boolean {
    do {
      while (this.#leftInBatch === 0) if (!this.#openBatch()) return false
      this.#read(this.#batch as RecordBatch)
    } while (this.offset < this.fetched.offset)
    return true
  }

  /** A cursor that stays at the current record. */
  snapshot(): RecordCursor {
    const copy = new RecordCursor(this.fetched)
    copy.bytes = this.bytes
    copy.offset = this.offset
    copy.timestamp = this.timestamp
    copy.keyStart = this.keyStart
    copy.keyLength = this.keyLength
    copy.valueStart = this.valueStart
    copy.valueLength = this.valueLength
    copy.headersStart = this.headersStart
    copy.recordEnd = this.recordEnd
    copy.#batch = this.#batch
    return copy
  }

  /** Whether the producer or the broker set the timestamp. */
  get timestampType(): 'create' | 'logAppend' {
    return this.#batch?.appendTime === undefined ? 'create' : 'logAppend'
  }

  /** A view of the fetched bytes, as are `value` and `headers`. */
  key(): Buffer | null {
    return this.keyLength < 0 ? null : this.bytes.subarray(this.keyStart, this.keyStart + this.keyLength)
  }

  value(): Buffer | null {
    return this.valueLength < 0 ? null : this.bytes.subarray(this.valueStart, this.valueStart + this.valueLength)
  }

  /** For `decodeHeaders`. */
  headers(): Buffer {
    return this.bytes.subarray(this.headersStart, this.recordEnd)
  }

  #openBatch(): boolean {
    if (this.recordEnd !== this.bytes.length) throw this.#damaged()
    const batch = this.fetched.batches[this.#nextBatch]
    if (batch === undefined) return false
    this.#nextBatch++
    this.#batch = batch
    if (batch.count < 0) throw this.#damaged()
    this.#leftInBatch = batch.count
    this.bytes = batch.count === 0 ? NOTHING : batch.records()
    this.#reader.bytes = this.bytes
    this.recordEnd = 0
    return true
  }

  #read(batch: RecordBatch): void {
    const reader = this.#reader
    reader.at = this.recordEnd
    const length = reader.next()
    this.recordEnd = reader.at + length
    reader.at++ // The attributes byte is unused.
    const timestampDelta = reader.next()
    const offsetDelta = reader.next()
    this.timestamp = batch.appendTime ?? batch.baseTimestamp + timestampDelta
    this.offset = batch.baseOffset + offsetDelta
    this.keyLength = reader.next()
    this.keyStart = reader.at
    if (this.keyLength > 0) reader.at += this.keyLength
    this.valueLength = reader.next()
    this.valueStart = reader.at
    this.headersStart = this.valueLength > 0 ? reader.at + this.valueLength : reader.at
    this.#leftInBatch--
    const sound =
      offsetDelta >= 0 &&
      !Number.isNaN(timestampDelta) &&
      this.keyLength >= -1 &&
      this.valueLength >= -1 &&
      this.headersStart < this.recordEnd &&
      this.recordEnd <= this.bytes.length
    if (!sound) throw this.#damaged()
  }

  #damaged(): MillraceError {
    const { topic, partition } = this.fetched
    const offset = this.#batch?.baseOffset ?? this.fetched.offset
    return new MillraceError(
      'CORRUPT_RECORD',
      `The record batch at offset ${offset} of ${topic} partition ${partition} is malformed. Check the program that wrote it.`,
      { topic, partition, offset },
    )
  }
}
