import { parse } from 'lossless-json'
import type { DataType } from '#delta'
import { getOwn, isDecimal, isRecord } from '#delta/internal'

// JSON.parse rounds a number that has more digits than a double holds. Such numbers are rare, so they are looked for
// cheaply, and only a record that has one is parsed a second time.
const SHORTEST_AT_RISK = 16
const POINT = 0x2e
const QUOTE = 0x22

const isNumeric = (byte = 0): boolean => (byte >= 0x30 && byte <= 0x39) || byte === POINT

/** Fractions matter only to a decimal column: a double takes the nearest value by its nature. */
export function hasLongNumber(bytes: Buffer, start: number, end: number, fractionsToo: boolean): boolean {
  for (let at = start + SHORTEST_AT_RISK - 1; at < end; at += SHORTEST_AT_RISK) {
    if (!isNumeric(bytes[at])) continue
    let first = at
    while (first > start && isNumeric(bytes[first - 1])) first--
    while (at + 1 < end && isNumeric(bytes[at + 1])) at++
    if (at + 1 - first < SHORTEST_AT_RISK || (first > start && bytes[first - 1] === QUOTE)) continue
    if (fractionsToo || !bytes.subarray(first, at + 1).includes(POINT)) return true
  }
  return false
}

export function hasDecimals(type: DataType): boolean {
  if (typeof type === 'string') return isDecimal(type)
  if (type.type === 'struct') return type.fields.some((each) => hasDecimals(each.type))
  return hasDecimals(type.type === 'array' ? type.elementType : type.valueType)
}

/** The decoded value with its numbers as the JSON text has them, in the forms that their columns take exactly. */
export function withExactNumbers(value: unknown, json: string, type: DataType): unknown {
  return restore(value, parse(json, null, { parseNumber: String, onDuplicateKey: ({ newValue }) => newValue }), type)
}

function restore(value: unknown, exact: unknown, type: DataType | undefined): unknown {
  if (type === undefined) return value
  if (typeof type === 'string') {
    // A validator may have changed the number, and then its word stands.
    return typeof value === 'number' && typeof exact === 'string' && Number(exact) === value
      ? restoreNumber(value, exact, type)
      : value
  }
  if (type.type === 'array') {
    if (!Array.isArray(value) || !Array.isArray(exact)) return value
    return value.map((item, index) => restore(item, exact[index], type.elementType))
  }
  if (!isRecord(value) || typeof exact !== 'object' || exact === null) return value
  const typeOf = (name: string) =>
    type.type === 'map' ? type.valueType : type.fields.find((each) => each.name === name)?.type
  const texts = exact as Record<string, unknown>
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [name, restore(item, getOwn(texts, name), typeOf(name))]),
  )
}

function restoreNumber(value: number, text: string, type: DataType): unknown {
  if (isDecimal(type)) return text
  if (Number.isSafeInteger(value) || !/^-?\d+$/.test(text)) return value
  // As a bigint it fills a long column exactly, and a double column refuses it if digits would be lost.
  return type === 'long' || String(value) !== text ? BigInt(text) : value
}
