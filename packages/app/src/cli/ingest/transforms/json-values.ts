import { getOwn, isRecord } from '#delta/internal'
import { compareNumbers, isNumeric } from './numbers.ts'

/** Compact JSON in which numbers keep every digit. Bytes are an array of numbers, as kafka-delta-ingest has them. */
export function jsonText(value: unknown): string {
  if (typeof value === 'number' && !Number.isFinite(value)) return `"${value}"`
  if (isNumeric(value)) return String(value)
  if (Array.isArray(value) || value instanceof Uint8Array) return `[${Array.from(value, jsonText).join()}]`
  if (!isRecord(value)) return JSON.stringify(value ?? null)
  const fields = Object.entries(value).map(([name, item]) => `${JSON.stringify(name)}:${jsonText(item)}`)
  return `{${fields.join()}}`
}

/** Numbers are equal by value, whatever their form. */
export function jsonEquals(a: unknown, b: unknown): boolean {
  if (isNumeric(a) && isNumeric(b)) return compareNumbers(a, b) === 0
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => jsonEquals(item, b[index]))
  }
  if (a instanceof Uint8Array && b instanceof Uint8Array) return Buffer.compare(a, b) === 0
  if (!isRecord(a) || !isRecord(b)) return a === b
  const names = Object.keys(a)
  return names.length === Object.keys(b).length && names.every((name) => jsonEquals(a[name], getOwn(b, name)))
}
