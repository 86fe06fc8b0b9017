import { createHash } from 'node:crypto'
import type { RecordCursor } from '../records/cursor.ts'
import { decodeHeaders, NO_HEADERS, type RecordHeaders } from '../records/headers.ts'
import type { BoundInput } from './edges.ts'
import type { Failure } from './handle.ts'
import type { Job } from './job.ts'

/** What the runs of one task have in common. */
export interface RunHome {
  readonly group: string
  readonly partition: number
  topicId(topic: string): string
}

/** Kafka's "no timestamp", and the stream time before the first record. */
export const NO_TIME = -1

/**
 * One try at a record or a job. A record is read through its input's cursor, which moves on, so a run that outlives its
 * turn must be `detach`ed. A step of a visit is both: a record that is run as a job.
 */
export class Run {
  // Only declared, because field initializers run as a function of their own, which every record would pay for.
  declare readonly home: RunHome
  declare readonly input: BoundInput | undefined
  declare cursor: RecordCursor | undefined
  declare job: Job | undefined
  /** These four are kept apart from the cursor, for a context that is read after its turn. */
  declare readonly offset: number
  declare private readonly bytes: Buffer
  declare private readonly headersStart: number
  declare private readonly headersEnd: number
  declare key: unknown
  /** The key's id in the group's state. */
  declare keyId: string
  declare value: unknown
  /** What the handler is told, and its outputs take. */
  declare timestamp: number
  /** Its place among the task's inputs and jobs. NO_TIME when it has no time that can be trusted. */
  declare time: number
  declare streamTime: number
  /** Why the record cannot be handled at all. */
  declare failure: Failure | undefined
  declare attempt: number
  /** Only for a job: the wall time that brought it, or NO_TIME when a record did. */
  declare fellDueAt: number
  /** Cheaper than a listener on the signal, which most runs never make. */
  declare onAbort?: () => void
  declare private controller?: AbortController
  declare private decodedHeaders?: RecordHeaders

  constructor(home: RunHome, input: BoundInput | undefined, cursor: RecordCursor | undefined) {
    this.home = home
    this.input = input
    this.cursor = cursor
    this.job = undefined
    this.offset = cursor?.offset ?? -1
    this.bytes = cursor?.bytes ?? NO_HEADERS
    this.headersStart = cursor?.headersStart ?? 0
    this.headersEnd = cursor?.recordEnd ?? 0
    this.key = undefined
    this.keyId = ''
    this.value = undefined
    this.timestamp = NO_TIME
    this.time = NO_TIME
    this.streamTime = NO_TIME
    this.failure = undefined
    this.attempt = 1
  }

  become(job: Job, fellDueAt = NO_TIME): this {
    this.job = job
    this.fellDueAt = fellDueAt
    this.key = job.key
    this.keyId = job.id
    this.timestamp = job.timestamp ?? job.time
    return this
  }

  /** The record's topic, or the job's name. */
  get name(): string {
    return this.job === undefined ? (this.input as BoundInput).stream.name : this.job.name
  }

  /** The same for every try, and for nothing else in the group. The topic's id tells a topic from its successor. */
  get identity(): string {
    const { home, job, name } = this
    if (job === undefined) return `${name}/${home.topicId(name)}/${home.partition}/${this.offset}`
    return JSON.stringify([job.kind, name, home.partition, job.id, job.token])
  }

  /** A UUID (version 8), so that it fits any header or column. */
  get id(): string {
    const hash = createHash('sha256').update(`${this.home.group}/${this.identity}`).digest()
    hash.writeUInt8((hash.readUInt8(6) & 0x0f) | 0x80, 6)
    hash.writeUInt8((hash.readUInt8(8) & 0x3f) | 0x80, 8)
    return hash.toString('hex', 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
  }

  get headers(): RecordHeaders {
    this.decodedHeaders ??= decodeHeaders(
      this.job ? NO_HEADERS : this.bytes.subarray(this.headersStart, this.headersEnd),
    )
    return this.decodedHeaders
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController()
    return this.controller.signal
  }

  abort(reason: unknown): void {
    this.controller ??= new AbortController()
    this.controller.abort(reason)
    this.onAbort?.()
  }

  detach(): void {
    this.cursor = this.cursor?.snapshot()
  }
}
