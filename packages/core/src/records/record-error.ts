import type { KeyFormat } from '../codecs/key-format.ts'
import { type ErrorCode, MillraceError } from '../errors.ts'
import { preview } from '../util/preview.ts'
import type { RecordCursor } from './cursor.ts'

/** An error about the cursor's record, which names it in its message and in its `place`. */
export function recordError(
  code: ErrorCode,
  problem: string,
  cursor: RecordCursor,
  keys: KeyFormat<unknown>,
  { group, cause }: { group?: string; cause?: unknown } = {},
): MillraceError {
  const { topic, partition } = cursor.fetched
  const { offset } = cursor
  const key = keys.show(cursor)
  const record = `${topic} partition ${partition} offset ${offset} (${key === undefined ? 'no key' : `key ${preview(key)}`})`
  const message = `${group ? `Processor ${group} at` : 'At'} ${record}: ${problem.replace(/\.$/, '')}.`
  return new MillraceError(code, message, { group, topic, partition, offset, key, cause })
}
