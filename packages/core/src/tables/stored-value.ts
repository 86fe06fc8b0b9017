import type { Encoded } from '../records/batch-writer.ts'
import type { RecordCursor } from '../records/cursor.ts'
import { VarintReader } from '../records/varint.ts'

/*
 * In a topic, an entry's version is a header, so its value stays readable for other programs. Stores and caches have
 * no headers, so there a tag comes before the value: TAG, the version in decimal, and a colon. Version 1 has neither.
 */

export const VERSION_HEADER = 'millrace.version'
export const FIRST_VERSION = 1
export const MAX_VERSION = 999_999
/** Stands for a header that holds no version. */
export const BAD_VERSION = 0

/** ASCII, so that it is the same in text and in bytes. */
const TAG = '\0millrace\0'
const HEADER_NAME = Buffer.from(VERSION_HEADER)
const MAX_TAG_LENGTH = tagOf(MAX_VERSION).length
const reader = new VarintReader(HEADER_NAME)

export function tagOf(version: number): string {
  return `${TAG}${version}:`
}

/** Also true of a value that only looks so, which therefore gets a tag even in version 1. */
export function isTagged(stored: Encoded): boolean {
  if (typeof stored === 'string') return stored.charCodeAt(0) === 0 && stored.startsWith(TAG)
  if (stored.length < TAG.length) return false
  for (let index = 0; index < TAG.length; index++) if (stored[index] !== TAG.charCodeAt(index)) return false
  return true
}

export function untag<Stored extends string | Buffer>(stored: Stored): { version: number; value: Stored } {
  if (!isTagged(stored)) return { version: FIRST_VERSION, value: stored }
  const head = typeof stored === 'string' ? stored : stored.toString('latin1', 0, MAX_TAG_LENGTH)
  const start = head.indexOf(':', TAG.length) + 1
  const value = typeof stored === 'string' ? stored.slice(start) : stored.subarray(start)
  return { version: Number(head.slice(TAG.length, start - 1)) || BAD_VERSION, value: value as Stored }
}

/** The version of the cursor's record. It allocates nothing for a record that has none. */
export function versionAt({ bytes, headersStart, recordEnd }: RecordCursor): number {
  let version = FIRST_VERSION
  if (recordEnd - headersStart === 1) return version
  reader.bytes = bytes
  reader.at = headersStart
  for (let left = reader.next(); left > 0 && reader.at < recordEnd; left--) {
    const nameLength = reader.next()
    const nameStart = reader.at
    reader.at += Math.max(nameLength, 0)
    const valueLength = Math.max(reader.next(), 0)
    if (nameLength === HEADER_NAME.length && HEADER_NAME.equals(bytes.subarray(nameStart, nameStart + nameLength))) {
      const text = bytes.toString('latin1', reader.at, reader.at + valueLength)
      version = /^[1-9]\d*$/.test(text) && Number(text) <= MAX_VERSION ? Number(text) : BAD_VERSION
    }
    reader.at += valueLength
  }
  // So that the last fetch is not kept alive.
  reader.bytes = HEADER_NAME
  return version
}

/** The cursor's value as a store keeps it. */
export function storedValueAt(cursor: RecordCursor, version = versionAt(cursor)): Buffer | null {
  const value = cursor.value()
  if (value === null || (version === FIRST_VERSION && !isTagged(value))) return value
  return Buffer.concat([Buffer.from(tagOf(version)), value])
}
