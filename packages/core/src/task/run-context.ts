import type { RecordHeaders } from '../records/headers.ts'
import type { Run } from './run.ts'

/** The part of a context that says what is being handled. */
export class RunContext {
  declare readonly key: unknown
  declare readonly topic: string
  declare readonly partition: number
  declare readonly offset: number
  declare readonly timestamp: number
  declare readonly streamTime: number
  readonly #run: Run

  constructor(run: Run) {
    this.key = run.key
    this.topic = run.name
    this.partition = run.home.partition
    this.offset = run.job === undefined ? run.offset : -1
    this.timestamp = run.timestamp
    this.streamTime = run.streamTime
    this.#run = run
  }

  /** The record's value as it came. Only while the handler runs. */
  static valueBytesOf(ctx: RunContext): Buffer | null {
    return ctx.#run.cursor?.value() ?? null
  }

  /** What `id` is the hash of, and much cheaper. */
  static identityOf(ctx: RunContext): string {
    return ctx.#run.identity
  }

  get headers(): RecordHeaders {
    return this.#run.headers
  }

  get id(): string {
    return this.#run.id
  }

  get signal(): AbortSignal {
    return this.#run.signal
  }
}
