import type { Row } from '#delta'
import type { DeadLetter } from './rejects.ts'

/** The end of the year 9999. A producer may stamp a record with any number. */
const LAST_TIMESTAMP = 253_402_300_799_999

export const LETTER_SCHEMA = {
  sink: 'string',
  topic: 'string',
  partition: 'integer',
  offset: 'long',
  timestamp: 'timestamp',
  key: 'binary',
  value: 'binary',
  headers: 'array<struct<key: string, value: binary>>',
  error_code: 'string',
  error: 'string',
  failed_at: 'timestamp',
} as const

export function letterRow({ error, timestamp, ...record }: DeadLetter): Row {
  return {
    ...record,
    timestamp: timestamp < 0 || timestamp > LAST_TIMESTAMP ? null : new Date(timestamp),
    error_code: error.code,
    error: error.message.toWellFormed(),
    failed_at: new Date(),
  }
}
