import { decodeHeaders, NO_HEADERS, type RecordHeaders } from '../records/headers.ts'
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
  readonly #bytes: Buffer
  readonly #headersStart: number
  readonly #headersEnd: number
  #headers: RecordHeaders | undefined

  constructor(run: Run) {
    const cursor = run.job === undefined ? run.cursor : undefined
    this.key = run.key
    this.topic = run.name
    this.partition = run.home.partition
    this.offset = cursor === undefined ? -1 : run.offset
    this.timestamp = run.timestamp
    this.streamTime = run.streamTime
    this.#run = run
    this.#bytes = cursor === undefined ? NO_HEADERS : cursor.bytes
    this.#headersStart = cursor === undefined ? 0 : cursor.headersStart
    this.#headersEnd = cursor === undefined ? NO_HEADERS.length : cursor.recordEnd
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
    this.#headers ??= decodeHeaders(this.#bytes.subarray(this.#headersStart, this.#headersEnd))
    return this.#headers
  }

  get id(): string {
    return this.#run.id
  }

  get signal(): AbortSignal {
    return this.#run.signal
  }
}
