import type { MillraceError } from '../errors.ts'
import { type HeaderEntry, headerEntries } from './headers.ts'

const MAX_MESSAGE_LENGTH = 1000

/** What a dead letter in a topic says of its failure, after the record's own headers. */
export function failureHeaders(
  { code, message, place }: Pick<MillraceError, 'code' | 'message' | 'place'>,
  timestamp: number,
): HeaderEntry[] {
  return headerEntries({
    'millrace.error.code': code,
    'millrace.error.message': message.slice(0, MAX_MESSAGE_LENGTH),
    'millrace.error.group': place.group,
    'millrace.error.topic': place.topic,
    'millrace.error.partition': String(place.partition),
    'millrace.error.offset': String(place.offset),
    'millrace.error.timestamp': String(timestamp),
  })
}
