import type { Whole } from './stored.ts'

/** The number `unscaled / 10 ** scale`. */
export interface Decimal {
  unscaled: bigint
  scale: number
}

const DECIMAL = /^([+-]?)(?=\.?\d)(\d{0,400})(?:\.(\d{0,400}))?(?:[eE]([+-]?\d{1,3}))?$/

export const powerOfTen = (exponent: number): bigint => 10n ** BigInt(exponent)

export function parseDecimal(text: string): Decimal | undefined {
  const match = DECIMAL.exec(text)
  if (!match) return undefined
  const [, sign, digits, fraction = '', exponent = 0] = match
  const unscaled = BigInt(`${sign}0${digits}${fraction}`)
  const scale = fraction.length - Number(exponent)
  return scale < 0 ? { unscaled: unscaled * powerOfTen(-scale), scale: 0 } : { unscaled, scale }
}

/** The unscaled value at another scale, or undefined where digits would be lost. */
export function rescaleExactly({ unscaled, scale }: Decimal, to: number): bigint | undefined {
  if (to >= scale) return to === scale ? unscaled : unscaled * powerOfTen(to - scale)
  const divisor = powerOfTen(scale - to)
  return unscaled % divisor === 0n ? unscaled / divisor : undefined
}

/** Division that rounds halves away from zero, as SQL does. */
export function divideRounded(dividend: bigint, divisor: bigint): bigint {
  const [top, bottom] = divisor < 0n ? [-dividend, -divisor] : [dividend, divisor]
  return (top * 2n + (top < 0n ? -bottom : bottom)) / (bottom * 2n)
}

export function rescaleRounded(value: Decimal, to: number): bigint {
  return rescaleExactly(value, to) ?? divideRounded(value.unscaled, powerOfTen(value.scale - to))
}

export function formatDecimal(unscaled: Whole, scale: number): string {
  if (scale === 0) return String(unscaled)
  const digits = String(unscaled < 0 ? -unscaled : unscaled).padStart(scale + 1, '0')
  return `${unscaled < 0 ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`
}
