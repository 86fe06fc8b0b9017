import { preview } from '#core'
import type { Row } from '#delta'
import { isRecord, parseTimestamp, setOwn } from '#delta/internal'
import { jsonEquals, jsonText } from './json-values.ts'
import { absolute, add, compareNumbers, isNumeric, type Numeric, numberIn, rounded, truncated } from './numbers.ts'

/** Gives an argument in the form that the function needs, or throws. */
type Check<T> = (value: unknown) => T

export interface QueryFunction {
  readonly least: number
  readonly most: number
  call(values: readonly unknown[]): unknown
}

function wrong(expected: string, value: unknown): never {
  throw new Error(`expected ${expected}, not ${preview(value)}`)
}

const anything: Check<unknown> = (value) => value
const text: Check<string> = (value) => (typeof value === 'string' ? value : wrong('a string', value))
const number: Check<Numeric> = (value) => (isNumeric(value) ? value : wrong('a number', value))
const object: Check<Row> = (value) => (isRecord(value) ? value : wrong('an object', value))
const array: Check<unknown[]> = (value) => (Array.isArray(value) ? value : wrong('an array', value))
const numbers: Check<Numeric[]> = (value) => array(value).map(number)
const count: Check<number> = (value) => Math.max(0, Math.trunc(Number(number(value))))
const sequence: Check<string | unknown[]> = (value) =>
  typeof value === 'string' || Array.isArray(value) ? value : wrong('a string or an array', value)
const reference: Check<Check<unknown>> = (value) =>
  typeof value === 'function' ? (value as Check<unknown>) : wrong('an &expression', value)

/** Avro's timestamps reach us as text, where kafka-delta-ingest has the number that these functions expect. */
const microsFrom =
  (unit: bigint): Check<bigint> =>
  (value) => {
    const time = typeof value === 'string' ? parseTimestamp(value) : undefined
    return time?.zoned ? BigInt(time.micros) : truncated(number(value)) * unit
  }

function takes<T extends unknown[]>(checks: { [I in keyof T]: Check<T[I]> }, run: (...values: T) => unknown) {
  const call = (values: readonly unknown[]) => run(...(checks.map((check, index) => check(values[index])) as T))
  return { least: checks.length, most: checks.length, call }
}

const takesMany = (call: QueryFunction['call']) => ({ least: 1, most: Number.POSITIVE_INFINITY, call })

function sortedBy(items: readonly unknown[], keyOf: Check<unknown>, direction = 1): unknown[] {
  const keys = items.map((item) => keyOf(item))
  const byText = typeof keys[0] === 'string'
  const ranked = keys.map((key, index) => ({ key: byText ? Buffer.from(text(key)) : number(key), item: items[index] }))
  const compare = (a: unknown, b: unknown) =>
    byText ? Buffer.compare(a as Buffer, b as Buffer) : compareNumbers(a as Numeric, b as Numeric)
  return ranked.sort((a, b) => direction * compare(a.key, b.key)).map(({ item }) => item)
}

function typeOf(value: unknown): string {
  if (isNumeric(value)) return 'number'
  if (value === null) return 'null'
  return Array.isArray(value) || value instanceof Uint8Array ? 'array' : typeof value
}

function merged(objects: readonly unknown[]): Row {
  const result: Row = {}
  for (const each of objects) for (const [name, value] of Object.entries(object(each))) setOwn(result, name, value)
  return result
}

/** With 0, 3 or 6 fractional digits, whichever is the fewest that hold the time. */
function iso8601(micros: bigint): string {
  const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n
  const time = new Date(Number((micros - fraction) / 1000n))
  const year = time.getUTCFullYear()
  if (!(year >= 0 && year <= 9999)) throw new Error('the time is outside the years 0 to 9999. Check its unit')
  const digits = fraction === 0n ? '' : `.${String(fraction).padStart(6, '0').replace(/000$/, '')}`
  return `${time.toISOString().slice(0, 19)}${digits}Z`
}

const sum = (items: Numeric[]) => items.reduce(add, 0)

/**
 * JMESPath's functions and kafka-delta-ingest's. The library's own round long numbers, sort numbers as text, and
 * compare strings by locale.
 */
export const FUNCTIONS: ReadonlyMap<string, QueryFunction> = new Map(
  Object.entries({
    abs: takes([number], absolute),
    avg: takes([numbers], (items) => (items.length === 0 ? null : Number(sum(items)) / items.length)),
    ceil: takes([number], (value) => rounded(value, 1)),
    contains: takes([sequence, anything], (whole, part) =>
      typeof whole === 'string'
        ? typeof part === 'string' && whole.includes(part)
        : whole.some((item) => jsonEquals(item, part)),
    ),
    ends_with: takes([text, text], (whole, end) => whole.endsWith(end)),
    floor: takes([number], (value) => rounded(value, -1)),
    join: takes([text, array], (glue, items) => items.map(text).join(glue)),
    keys: takes([object], (value) => Object.keys(value)),
    length: takes([anything], (value) => (isRecord(value) ? Object.keys(value) : [...sequence(value)]).length),
    map: takes([reference, array], (apply, items) => items.map((item) => apply(item))),
    max: takes([array], (items) => sortedBy(items, anything, -1)[0]),
    max_by: takes([array, reference], (items, keyOf) => sortedBy(items, keyOf, -1)[0]),
    merge: takesMany(merged),
    min: takes([array], (items) => sortedBy(items, anything)[0]),
    min_by: takes([array, reference], (items, keyOf) => sortedBy(items, keyOf)[0]),
    not_null: takesMany((values) => values.find((value) => value !== null)),
    reverse: takes([sequence], (value) => (Array.isArray(value) ? value.toReversed() : [...value].reverse().join(''))),
    sort: takes([array], (items) => sortedBy(items, anything)),
    sort_by: takes([array, reference], (items, keyOf) => sortedBy(items, keyOf)),
    starts_with: takes([text, text], (whole, start) => whole.startsWith(start)),
    sum: takes([numbers], sum),
    to_array: takes([anything], (value) => (Array.isArray(value) ? value : [value])),
    to_number: takes([anything], (value) =>
      typeof value === 'string' ? numberIn(value) : isNumeric(value) ? value : null,
    ),
    to_string: takes([anything], (value) => (typeof value === 'string' ? value : jsonText(value))),
    type: takes([anything], typeOf),
    values: takes([object], (value) => Object.values(value)),

    substr: takes([text, count, count], (whole, skip, take) =>
      /[\ud800-\udfff]/.test(whole) ? [...whole].slice(skip, skip + take).join('') : whole.slice(skip, skip + take),
    ),
    epoch_seconds_to_iso8601: takes([microsFrom(1_000_000n)], iso8601),
    epoch_millis_to_iso8601: takes([microsFrom(1000n)], iso8601),
    epoch_micros_to_iso8601: takes([microsFrom(1n)], iso8601),
    epoch_millis_to_micro: takes([microsFrom(1000n)], (micros) => micros),
  }),
)
