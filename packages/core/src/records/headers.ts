import { MillraceError } from '../errors.ts'
import { VarintReader, varintSize, writeVarint } from './varint.ts'

export type HeaderValue = string | Uint8Array | null

/** Headers to write. An array repeats the name, and `null` is a header with no value. */
export type HeadersInput = Readonly<Record<string, HeaderValue | readonly HeaderValue[] | undefined>>

/** Headers as read. A repeated name gives an array. The object has no prototype, so any name is safe. */
export type RecordHeaders = Readonly<Record<string, Buffer | null | readonly (Buffer | null)[] | undefined>>

export type HeaderEntry = readonly [name: string, value: Uint8Array | null]

/** The end of a record that has no headers: a count of zero. */
export const NO_HEADERS: Buffer = Buffer.alloc(1)

export function headerEntries(headers: HeadersInput): HeaderEntry[] {
  if (typeof headers !== 'object' || headers === null || Symbol.iterator in headers) {
    throw new MillraceError('INVALID_ARGUMENT', 'Headers must be a plain object of names and values.')
  }
  return Object.entries(headers).flatMap(([name, values]) =>
    [values === undefined ? [] : values].flat().map((value): HeaderEntry => {
      if (typeof value === 'string') return [name, Buffer.from(value)]
      if (value === null || value instanceof Uint8Array) return [name, value]
      throw new MillraceError(
        'INVALID_ARGUMENT',
        `Header ${JSON.stringify(name)} is of type ${typeof value}. Give a string, bytes or null.`,
      )
    }),
  )
}

export function encodeHeaders(entries: readonly HeaderEntry[]): Buffer {
  const fields = entries.flatMap(([name, value]) => [Buffer.from(name), value])
  let size = varintSize(entries.length)
  for (const field of fields) size += field === null ? 1 : varintSize(field.length) + field.length
  const bytes = Buffer.allocUnsafe(size)
  let at = writeVarint(bytes, 0, entries.length)
  for (const field of fields) {
    at = writeVarint(bytes, at, field === null ? -1 : field.length)
    if (field === null) continue
    bytes.set(field, at)
    at += field.length
  }
  return bytes
}

/** Copies the values, so that a kept header does not pin a whole fetch. */
export function decodeHeaderEntries(bytes: Buffer): [name: string, value: Buffer | null][] {
  const damaged = () => new MillraceError('CORRUPT_RECORD', 'The headers of a record are damaged.')
  const reader = new VarintReader(bytes)
  const field = (): Buffer | null => {
    const length = reader.next()
    if (length === -1) return null
    if (!(length >= 0 && reader.at + length <= bytes.length)) throw damaged()
    reader.at += length
    return Buffer.from(bytes.subarray(reader.at - length, reader.at))
  }
  const count = reader.next()
  if (!(count >= 0)) throw damaged()
  const entries: [string, Buffer | null][] = []
  while (entries.length < count) {
    const name = field()
    if (name === null) throw damaged()
    entries.push([name.toString(), field()])
  }
  if (reader.at !== bytes.length) throw damaged()
  return entries
}

export function decodeHeaders(bytes: Buffer): RecordHeaders {
  const headers: Record<string, Buffer | null | (Buffer | null)[]> = Object.create(null)
  for (const [name, value] of decodeHeaderEntries(bytes)) {
    const earlier = headers[name]
    if (Array.isArray(earlier)) earlier.push(value)
    else headers[name] = earlier === undefined ? value : [earlier, value]
  }
  return headers
}
