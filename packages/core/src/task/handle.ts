import type { Context } from '../definitions/context.ts'
import { type ErrorCode, MillraceError, messageOf } from '../errors.ts'
import type { RecordCursor } from '../records/cursor.ts'
import { describeMisplacement, isPlacedBy } from '../tables/placement.ts'
import type { BoundInput } from './edges.ts'
import { Effects, RecordContext, type TaskScope } from './record-context.ts'

/** A run that left no trace. The `stage` decides which policy applies. */
export class Failure {
  readonly stage: 'null-key' | 'null-value' | 'input' | 'handler' | 'state'
  readonly code: ErrorCode
  readonly problem: string
  readonly cause: unknown

  constructor(stage: Failure['stage'], code: ErrorCode, problem: string, cause?: unknown) {
    this.stage = stage
    this.code = code
    this.problem = problem
    this.cause = cause
  }
}

export type Outcome = Effects | Failure

const NULL_KEY = new Failure(
  'null-key',
  'NULL_KEY',
  `the record has no key. Set nullKeys: 'skip' on the group, or give the stream a nullable key codec`,
)
const NULL_VALUE = new Failure(
  'null-value',
  'NULL_VALUE',
  'the record is a tombstone. Wrap the codec in codec.nullable() to handle those',
)

/** Decodes the cursor's record and runs its handler once. Only an async handler costs a promise. */
export function handle(scope: TaskScope, input: BoundInput, cursor: RecordCursor): Outcome | Promise<Outcome> {
  const hasKey = cursor.keyLength >= 0
  const hasValue = cursor.valueLength >= 0
  if (!hasKey && !input.keys.nullable) return NULL_KEY
  if (!hasValue && !input.values.nullable) return NULL_VALUE
  const { partitions } = scope.edges
  if (input.place !== undefined && !isPlacedBy(input.place, cursor, partitions)) {
    return new Failure('input', 'WRONG_PARTITIONER', describeMisplacement(input.stream, cursor, partitions))
  }

  let key: unknown
  let value: unknown
  let effects: Effects | undefined
  try {
    key = hasKey ? input.keys.read(cursor) : null
    effects = new Effects(scope.table?.format.keys.idOfRead(key) ?? '')
    value = hasValue ? input.values.read(cursor) : null
  } catch (cause) {
    const problem = `the ${effects ? 'value' : 'key'} cannot be decoded: ${messageOf(cause)}`
    return new Failure('input', 'DECODE_FAILED', problem, cause)
  }

  try {
    const result = input.handler(new RecordContext(scope, effects, cursor, key) as Context, value)
    return isThenable(result) ? settle(result, effects) : returned(effects)
  } catch (cause) {
    return threw(effects, cause)
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return value !== undefined && typeof (value as Partial<PromiseLike<unknown>> | null)?.then === 'function'
}

function settle(result: PromiseLike<unknown>, effects: Effects): Promise<Outcome> {
  return Promise.resolve(result).then(
    () => returned(effects),
    (cause) => threw(effects, cause),
  )
}

function returned(effects: Effects): Outcome {
  effects.live = false
  const { fault } = effects
  return fault === undefined ? effects : new Failure('state', fault.code, fault.message, fault)
}

const CONTEXT_CODES: readonly ErrorCode[] = ['UNDECLARED_EDGE', 'ENCODE_FAILED', 'RECORD_TOO_LARGE', 'CONTEXT_EXPIRED']

function threw(effects: Effects, cause: unknown): Outcome {
  const outcome = returned(effects)
  if (outcome instanceof Failure) return outcome
  // Other codes come from the handler's own use of Millrace, and would mislead whoever switches on them.
  const code = cause instanceof MillraceError && CONTEXT_CODES.includes(cause.code) ? cause.code : 'HANDLER_FAILED'
  return new Failure('handler', code, `the handler failed: ${messageOf(cause)}`, cause)
}
