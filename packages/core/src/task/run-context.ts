import { decodeHeaders, type RecordHeaders } from '../records/headers.ts'
import type { Run } from './run.ts'

/** The part of a context that says what is being handled. */
export class RunContext {
  readonly key: unknown
  readonly topic: string
  readonly partition: number
  readonly offset: number
  readonly timestamp: number
  readonly streamTime: number
  readonly #run: Run
  #headers: RecordHeaders | undefined

  constructor(run: Run) {
    this.key = run.key
    this.topic = run.topic
    this.partition = run.home.partition
    this.offset = run.offset
    this.timestamp = run.timestamp
    this.streamTime = run.streamTime
    this.#run = run
  }

  get headers(): RecordHeaders {
    this.#headers ??= decodeHeaders(this.#run.headerBytes)
    return this.#headers
  }
}
