import type { DataType } from '#delta'
import { parseDecimal } from '#delta/internal'
import { fitsDouble } from './exact-number.ts'

const MAX_PRECISION = 38
/** Leaves room for any 64-bit number, signed or not. */
export const INFERRED_SCALE = 18
/** Leaves room for ten digits before the point, however long the first fractions are. */
const MAX_SCALE = 28

export type Numeric = number | bigint | InstanceType<NumberConstructor>

/** Chooses a type that keeps the digits of all the numbers that a field has had. */
export class NumberTally {
  #ordinary = 0
  /** Those that a double would change. */
  #exact = 0
  #wholeDigits = 1
  #scale = 0
  #fitsLong = true

  /** In JSON a bigint is only a number that happens to be large and whole, so fractions may follow it too. */
  add(value: Numeric, isFromJson: boolean): void {
    const text = typeof value === 'number' && Number.isFinite(value) ? String(Math.abs(value)) : undefined
    if (text !== undefined && !text.includes('e')) {
      const point = text.indexOf('.')
      this.#ordinary++
      this.#fitsLong &&= Number.isSafeInteger(value)
      this.#wholeDigits = Math.max(this.#wholeDigits, point < 0 ? text.length : point)
      if (point >= 0) this.#scale = Math.max(this.#scale, text.length - point - 1)
      return
    }
    const decimal = parseDecimal(String(value))
    const digits = decimal ? String(decimal.unscaled).replace('-', '') : ''
    const isBigint = typeof value === 'bigint'
    if (isBigint || (typeof value !== 'number' && !fitsDouble(String(value)))) this.#exact++
    else this.#ordinary++
    this.#fitsLong &&= isBigint && !isFromJson && BigInt.asIntN(64, value) === value
    this.#wholeDigits = Math.max(this.#wholeDigits, decimal ? digits.length - decimal.scale : Number.POSITIVE_INFINITY)
    this.#scale = Math.max(this.#scale, decimal?.scale ?? 0)
  }

  type(): DataType {
    if (this.#exact === 0) return 'double'
    if (this.#fitsLong) return 'long'
    const room = MAX_PRECISION - this.#wholeDigits
    if (room < 0 || (room < INFERRED_SCALE && this.#scale > room && this.#ordinary > this.#exact)) return 'double'
    return `decimal(${MAX_PRECISION},${Math.min(room, MAX_SCALE, Math.max(this.#scale, INFERRED_SCALE))})`
  }
}
