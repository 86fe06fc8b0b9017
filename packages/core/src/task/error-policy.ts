import type { Runtime } from '../app/runtime.ts'
import type { GroupOptions } from '../definitions/group-options.ts'
import { hasCode, type MillraceError } from '../errors.ts'
import type { AddressedRecord, Destination } from '../produce/destination.ts'
import type { RecordCursor } from '../records/cursor.ts'
import { failureHeaders } from '../records/failure-headers.ts'
import { decodeHeaderEntries, encodeHeaders } from '../records/headers.ts'
import { recordError } from '../records/record-error.ts'
import { backoffMs } from '../util/async.ts'
import { throttledWarning } from '../util/throttled-warning.ts'
import type { BoundInput, GroupEdges } from './edges.ts'
import type { Failure } from './handle.ts'
import { Effects } from './record-context.ts'

/** Since start. Work that a rebalance made the group do again is counted again. */
export type GroupCounts = Record<
  'processed' | 'retried' | 'skipped' | 'deadLetters' | 'nullKeys' | 'nullValues' | 'late' | 'commits',
  number
>

/** Decides what becomes of a record whose run failed. */
export class ErrorPolicy {
  readonly #options: GroupOptions
  readonly #edges: GroupEdges
  readonly #runtime: Runtime
  readonly #counts: GroupCounts
  readonly #warn: Record<'null' | 'failed', ReturnType<typeof throttledWarning>>

  constructor(options: GroupOptions, edges: GroupEdges, runtime: Runtime, counts: GroupCounts) {
    this.#options = options
    this.#edges = edges
    this.#runtime = runtime
    this.#counts = counts
    this.#warn = { null: throttledWarning(runtime.logger), failed: throttledWarning(runtime.logger) }
  }

  /** Gives the pause before another try, or the effects that stand in for the record's. Throws to stop the app. */
  decide(failure: Failure, input: BoundInput, cursor: RecordCursor, retries: number): number | Effects {
    const { group, deadLetters } = this.#edges
    const { retry, onError = 'stop', nullKeys = 'error', nullValues = 'skip' } = this.#options
    if (failure.stage === 'null-key' && nullKeys === 'skip') return this.#passOver('nullKeys', 'no key', cursor)
    if (failure.stage === 'null-value' && nullValues === 'skip') return this.#passOver('nullValues', 'no value', cursor)

    const error = recordError(failure.code, failure.problem, cursor, input.keys, { group, cause: failure.cause })
    if (failure.stage === 'state') throw error
    if (failure.stage === 'handler' && retry !== undefined && retries < retry.attempts) {
      this.#report(error, 'retry', 'retried')
      return backoffMs(retries, retry.delayMs ?? 100, retry.maxDelayMs ?? 30_000)
    }
    // A wrong partitioner fails most records, and through no fault of theirs.
    if (onError === 'stop' || (onError === 'skip' && failure.code === 'WRONG_PARTITIONER')) throw error

    const effects = new Effects('')
    if (deadLetters) effects.write(deadLetter(deadLetters, error, input, cursor))
    this.#report(error, onError, deadLetters ? 'deadLetters' : 'skipped')
    return effects
  }

  #passOver(count: 'nullKeys' | 'nullValues', lack: string, { fetched, offset }: RecordCursor): Effects {
    this.#counts[count]++
    const { topic, partition } = fetched
    this.#warn.null({ group: this.#edges.group, topic, partition, offset }, `Skipped a record of ${topic} with ${lack}`)
    return new Effects('')
  }

  #report(error: MillraceError, action: 'retry' | 'skip' | 'dead-letter', count: keyof GroupCounts): void {
    this.#counts[count]++
    this.#warn.failed({ ...error.place, code: error.code, action }, error.message)
    this.#runtime.announce('recordError', { error, action })
  }
}

function deadLetter(to: Destination, error: MillraceError, input: BoundInput, cursor: RecordCursor): AddressedRecord {
  const { group } = error.place
  const headers = [...decodeHeaderEntries(cursor.headers()), ...failureHeaders(error, cursor.timestamp)]
  try {
    // Stamped now: retention would take the dead letter of an old record at once.
    return to.encoded(cursor.key(), cursor.value(), encodeHeaders(headers), Date.now())
  } catch (refusal) {
    if (!hasCode(refusal, 'RECORD_TOO_LARGE')) throw refusal
    const problem = `its dead letter does not fit. ${refusal.message}`
    throw recordError('RECORD_TOO_LARGE', problem, cursor, input.keys, { group, cause: error })
  }
}
