import type { DataType } from '#delta'
import { parseDecimal } from '#delta/internal'

const MAX_PRECISION = 38
/** Room for any 64-bit number, signed or not. */
const WHOLE_DIGITS = 20
/** No double is written with more. */
const DOUBLE_DIGITS = 17

export type Numeric = number | bigint | InstanceType<NumberConstructor>

/** Chooses a type that keeps the digits of all the numbers that a field has had. */
export class NumberTally {
  #ordinary = 0
  /** Those that a double would change. */
  #exact = 0
  #wholeDigits = 1
  #scale = 0
  #fitsLong = true

  add(value: Numeric): void {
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
    if (isBigint || digits.replace(/0+$/, '').length > DOUBLE_DIGITS) this.#exact++
    else this.#ordinary++
    this.#fitsLong &&= isBigint && BigInt.asIntN(64, value) === value
    this.#wholeDigits = Math.max(this.#wholeDigits, decimal ? digits.length - decimal.scale : Number.POSITIVE_INFINITY)
    this.#scale = Math.max(this.#scale, decimal?.scale ?? 0)
  }

  /** In JSON a bigint is only a number that happens to be large and whole, so fractions may follow it too. */
  type(isFromJson: boolean): DataType {
    if (this.#exact === 0) return 'double'
    if (this.#fitsLong && !isFromJson) return 'long'
    const room = MAX_PRECISION - this.#wholeDigits
    if (room < 0 || (this.#scale > room && this.#ordinary > this.#exact)) return 'double'
    return `decimal(${MAX_PRECISION},${Math.min(room, Math.max(this.#scale, MAX_PRECISION - WHOLE_DIGITS))})`
  }
}
