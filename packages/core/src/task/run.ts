import { createHash } from 'node:crypto'
import type { RecordCursor } from '../records/cursor.ts'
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
  readonly home: RunHome
  readonly input: BoundInput | undefined
  cursor: RecordCursor | undefined
  job: Job | undefined = undefined
  /** Kept apart from the cursor, for a context that is asked for its id after its turn. */
  readonly offset: number
  key: unknown = undefined
  /** The key's id in the group's state. */
  keyId = ''
  value: unknown = undefined
  /** What the handler is told, and its outputs take. */
  timestamp = NO_TIME
  /** Its place among the task's inputs and jobs. NO_TIME when it has no time that can be trusted. */
  time = NO_TIME
  streamTime = NO_TIME
  /** Why the record cannot be handled at all. */
  failure: Failure | undefined = undefined
  attempt = 1
  /** Cheaper than a listener on the signal, which most runs never make. */
  onAbort: (() => void) | undefined = undefined
  #controller: AbortController | undefined = undefined

  constructor(home: RunHome, input: BoundInput | undefined, cursor: RecordCursor | undefined) {
    this.home = home
    this.input = input
    this.cursor = cursor
    this.offset = cursor === undefined ? -1 : cursor.offset
  }

  become(job: Job): this {
    this.job = job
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

  get signal(): AbortSignal {
    this.#controller ??= new AbortController()
    return this.#controller.signal
  }

  abort(reason: unknown): void {
    this.#controller ??= new AbortController()
    this.#controller.abort(reason)
    this.onAbort?.()
  }

  detach(): void {
    this.cursor = this.cursor?.snapshot()
  }
}
