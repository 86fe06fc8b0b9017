import { type DataType, decimalShape, isDecimal, isFloating, isIntegral, isTimestamp } from '../schema/types.ts'
import { formatDecimal, parseDecimal, rescaleExactly } from './decimal.ts'
import { asBuffer, type Stored, type Whole, whole } from './stored.ts'
import { formatDate, formatTimestamp, parseDate, parseTimestamp } from './time.ts'

/** The shortest digits that give the same 32-bit float. */
export function formatFloat(value: number): string {
  for (let digits = 1; digits <= 9 && Number.isFinite(value); digits++) {
    const short = Number(value.toPrecision(digits))
    if (Math.fround(short) === value) return String(short)
  }
  return String(value)
}

/** A primitive as text, in the form that the protocol gives partition values. */
export function toText(value: NonNullable<Stored>, type: DataType): string {
  if (isDecimal(type)) return formatDecimal(value as Whole, decimalShape(type).scale)
  if (type === 'date') return formatDate(value as number)
  if (isTimestamp(type))
    return formatTimestamp(value as Whole)
      .replace('T', ' ')
      .replace('.000000', '')
  if (type === 'binary') return asBuffer(value as Uint8Array).toString()
  if (Object.is(value, -0)) return '-0.0'
  return type === 'float' ? formatFloat(value as number) : String(value)
}

/** Reads a partition value or a statistic. Gives undefined for text that is no value of the type. */
export function fromText(text: string, type: DataType): Stored | undefined {
  if (type === 'string') return text
  if (type === 'binary') return Buffer.from(text)
  if (type === 'date') return parseDate(text)
  if (type === 'boolean') return /^(true|false)$/i.test(text) ? text.length === 4 : undefined
  if (isTimestamp(type)) return parseTimestamp(text)?.micros
  if (isFloating(type)) {
    const number = Number(text.replace(/^([+-]?)inf(inity)?$/i, '$1Infinity'))
    if (/^\s*($|0[box])/i.test(text) || (Number.isNaN(number) && !/^nan$/i.test(text))) return undefined
    return type === 'float' ? Math.fround(number) : number
  }
  if (!isIntegral(type) && !isDecimal(type)) return undefined
  const parsed = parseDecimal(text)
  const unscaled = parsed && rescaleExactly(parsed, isDecimal(type) ? decimalShape(type).scale : 0)
  return unscaled === undefined ? undefined : whole(unscaled)
}
