import { parseDecimal } from '#delta/internal'
import { ExactNumber, parseExactJson } from '#sink'

/** A message's numbers: a double where that is exact, else a form that keeps every digit. */
export type Numeric = number | bigint | ExactNumber

export const isNumeric = (value: unknown): value is Numeric =>
  typeof value === 'number' || typeof value === 'bigint' || value instanceof ExactNumber

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/

const MAY_HAVE_FAR_EXPONENT = /\d[eE][+-]?\d{3,}\s*(?:[,\]}]|$)/
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|[\d.]+(?:[eE][+-]?\d+)?/g

/** Refuses a number such as 1e400 or 1e-400, which would be read as Infinity or 0. */
export function parseJson(json: string): unknown {
  const value = parseExactJson(json)
  if (!MAY_HAVE_FAR_EXPONENT.test(json)) return value
  for (const [token] of json.matchAll(STRING_OR_NUMBER)) {
    const isLost = /^[0.]*[1-9][\d.]*[eE]/.test(token) && [0, Number.POSITIVE_INFINITY].includes(Number(token))
    if (isLost) throw new Error(`no column can hold the number ${token.slice(0, 40)}`)
  }
  return value
}

export const numberIn = (text: string): Numeric | undefined =>
  JSON_NUMBER.test(text) ? (parseJson(text) as Numeric) : undefined

function decimalOf(value: Numeric) {
  const decimal = parseDecimal(String(value))
  if (decimal) return decimal
  throw new Error(`cannot calculate with ${String(value).slice(0, 40)}`)
}

function aligned(a: Numeric, b: Numeric): { left: bigint; right: bigint; scale: number } {
  const [x, y] = [decimalOf(a), decimalOf(b)]
  const scale = Math.max(x.scale, y.scale)
  const at = (each: typeof x) => each.unscaled * 10n ** BigInt(scale - each.scale)
  return { left: at(x), right: at(y), scale }
}

export function compareNumbers(a: Numeric, b: Numeric): number {
  const [x, y] = [Number(a), Number(b)]
  if (x !== y || (typeof a === 'number' && typeof b === 'number')) return x === y ? 0 : x - y
  const { left, right } = aligned(a, b)
  return left === right ? 0 : left < right ? -1 : 1
}

/** In decimal, so that 0.1 and 0.2 make 0.3. */
export function add(a: Numeric, b: Numeric): Numeric {
  const { left, right, scale } = aligned(a, b)
  const total = left + right
  if (scale === 0 && (typeof a === 'bigint' || typeof b === 'bigint')) return total
  const digits = String(total < 0n ? -total : total).padStart(scale + 1, '0')
  const text = scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`
  return parseExactJson(total < 0n ? `-${text}` : text) as Numeric
}

export function absolute(value: Numeric): Numeric {
  if (typeof value === 'number') return Math.abs(value)
  if (typeof value === 'bigint') return value < 0n ? -value : value
  return new ExactNumber(String(value).replace(/^-/, ''))
}

export function truncated(value: Numeric): bigint {
  if (typeof value === 'bigint' || Number.isSafeInteger(value)) return BigInt(value as bigint | number)
  const { unscaled, scale } = decimalOf(value)
  return unscaled / 10n ** BigInt(scale)
}

/** Down for -1, up for 1. */
export function rounded(value: Numeric, direction: -1 | 1): Numeric {
  if (typeof value === 'number') return direction < 0 ? Math.floor(value) : Math.ceil(value)
  const whole = truncated(value)
  return compareNumbers(value, whole) * direction > 0 ? whole + BigInt(direction) : whole
}
