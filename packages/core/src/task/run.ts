import type { RecordCursor } from '../records/cursor.ts'
import { NO_HEADERS } from '../records/headers.ts'
import type { BoundInput } from './edges.ts'
import type { Failure } from './handle.ts'
import type { Job } from './job.ts'

/** What the runs of one task have in common. */
export interface RunHome {
  readonly group: string
  readonly partition: number
  /** Aborts when the task is given up, so that handlers which still run can no longer count. */
  readonly abandoned: AbortSignal
}

/** Kafka's "no timestamp", and the stream time before the first record. */
export const NO_TIME = -1

/**
 * One record or job on its way through a task. A record's run is read through its input's cursor, which moves on: one
 * that outlives its turn must be `detach`ed.
 */
export class Run {
  readonly home: RunHome
  /** Of a record, with `cursor`. */
  readonly input: BoundInput | undefined
  readonly job: Job | undefined
  cursor: RecordCursor | undefined
  key: unknown = undefined
  /** The key's id in the group's state. */
  keyId = ''
  value: unknown = undefined
  /** Event time. */
  timestamp = NO_TIME
  streamTime = NO_TIME
  /** Why the record cannot be handled at all. */
  failure: Failure | undefined = undefined
  attempt = 0

  constructor(home: RunHome, input: BoundInput | undefined, cursor: RecordCursor | undefined, job: Job | undefined) {
    this.home = home
    this.input = input
    this.cursor = cursor
    this.job = job
  }

  static ofJob(home: RunHome, job: Job, streamTime: number): Run {
    const run = new Run(home, undefined, undefined, job)
    run.key = job.key
    run.keyId = job.id
    run.timestamp = job.time
    run.streamTime = streamTime
    return run
  }

  get topic(): string {
    return this.cursor === undefined ? (this.job as Job).name : this.cursor.fetched.topic
  }

  get offset(): number {
    return this.cursor === undefined ? -1 : this.cursor.offset
  }

  get headerBytes(): Buffer {
    return this.cursor === undefined ? NO_HEADERS : this.cursor.headers()
  }

  detach(): void {
    this.cursor = this.cursor?.snapshot()
  }
}
