import type { DataType } from '../schema/types.ts'
import { decimalShape, isDecimal, isFloating, isIntegral, isTimestamp, typeName } from '../schema/types.ts'
import { type Decimal, formatDecimal, parseDecimal, powerOfTen, rescaleRounded } from '../values/decimal.ts'
import { type Stored, type Whole, whole } from '../values/stored.ts'
import { formatFloat, fromText, toText } from '../values/text.ts'
import { joinMicros, parseTimestamp, splitMicros } from '../values/time.ts'
import { constant, type Expression, invalid, isConstant, strict, type Value } from './expression.ts'

const INTEGRALS: DataType[] = ['byte', 'short', 'integer', 'long']
const INTEGRAL_DIGITS = [3, 5, 10, 20]

const rank = (type: DataType) => INTEGRALS.indexOf(type)
export const isExact = (type: DataType): boolean => isIntegral(type) || isDecimal(type)
export const isNumeric = (type: DataType): boolean => isExact(type) || isFloating(type)
const isTemporal = (type: DataType) => type === 'date' || isTimestamp(type)

export function shapeOf(type: DataType): { precision: number; scale: number } {
  return isDecimal(type) ? decimalShape(type) : { precision: INTEGRAL_DIGITS[rank(type)] ?? 0, scale: 0 }
}

/** A check that a whole or unscaled number fits its type. Overflow is an error, as in ANSI SQL. */
export function fitter(type: DataType): (unscaled: bigint) => Whole {
  const { precision, scale } = shapeOf(type)
  const limit = isDecimal(type) ? powerOfTen(precision) : 1n << BigInt(8 * 2 ** rank(type) - 1)
  const least = isDecimal(type) ? 1n - limit : -limit
  return (unscaled) =>
    unscaled >= least && unscaled < limit
      ? whole(unscaled)
      : invalid(`${formatDecimal(unscaled, scale)} does not fit in ${typeName(type)}`)
}

export function numberLiteral(source: string): Expression | undefined {
  const [, text = '', suffix = ''] = /^(.*?)(bd|[lsydf])?$/.exec(source.toLowerCase()) ?? []
  const parsed = parseDecimal(text)
  if (!parsed) return undefined
  if (suffix === 'f') return constant('float', Math.fround(Number(text)))
  if (suffix === 'd' || (text.includes('e') && suffix !== 'bd')) return constant('double', Number(text))
  const { unscaled, scale } = parsed
  if (!text.includes('.') && suffix !== 'bd' && BigInt.asIntN(64, unscaled) === unscaled) {
    return constant(suffix !== 'l' && BigInt.asIntN(32, unscaled) === unscaled ? 'integer' : 'long', whole(unscaled))
  }
  return constant(`decimal(${Math.max(scale, String(unscaled).replace('-', '').length)},${scale})`, whole(unscaled))
}

function toDecimal(from: DataType): ((value: Value) => Decimal | undefined) | undefined {
  const { scale } = shapeOf(from)
  if (isExact(from) || from === 'boolean') return (value) => ({ unscaled: BigInt(value as Whole), scale })
  if (from === 'float') return (value) => parseDecimal(formatFloat(value as number))
  return from === 'double' || from === 'string' ? (value) => parseDecimal(String(value).trim()) : undefined
}

function converter(from: DataType, to: DataType): ((value: Value) => Stored | undefined) | undefined {
  if (typeof from !== 'string' || typeof to !== 'string') return undefined
  if (isExact(to)) {
    const [decimalOf, fit, { scale }] = [toDecimal(from), fitter(to), shapeOf(to)]
    const unscaledOf = (d: Decimal) => (isDecimal(to) ? rescaleRounded(d, scale) : d.unscaled / powerOfTen(d.scale))
    if (!decimalOf) return undefined
    return (value) => {
      if (from === 'string' && isIntegral(to) && /[.e]/i.test(value as string)) return undefined
      const decimal = decimalOf(value)
      return decimal && fit(unscaledOf(decimal))
    }
  }
  if (from === 'string' && to === 'date') {
    return (value) => {
      const parsed = parseTimestamp((value as string).trim().replace(/[Tt ].*/, ''))
      return parsed && splitMicros(parsed.micros).days
    }
  }
  if (from === 'string') return (value) => fromText(to === 'binary' ? (value as string) : (value as string).trim(), to)
  // Engines spell floating-point numbers differently, so a generated column could not agree with them all.
  if (to === 'string' && !isFloating(from)) {
    return (value) => (isTimestamp(from) ? toText(value, from).replace(/(\.\d*?)0+$/, '$1') : toText(value, from))
  }
  if (isFloating(to) && isNumeric(from)) {
    const { scale } = shapeOf(from)
    const toDouble = (value: Value) => Number(scale > 0 ? formatDecimal(value as Whole, scale) : value)
    return to === 'float' ? (value) => Math.fround(toDouble(value)) : toDouble
  }
  if (to === 'boolean' && isNumeric(from)) return (value) => value !== 0
  if (to === 'date' && isTimestamp(from)) return (value) => splitMicros(value as Whole).days
  if (isTimestamp(to) && isTemporal(from)) return (value) => (from === 'date' ? joinMicros(value as number, 0) : value)
  return undefined
}

function requireAllDigits(value: Expression): void {
  if (value.rounded)
    invalid(`${value.evaluate([])} is past 2^53 and may have lost digits, so pass a bigint or a string`)
}

export function cast(value: Expression, to: DataType): Expression {
  const from = value.type
  if (isExact(to)) requireAllDigits(value)
  if (from === 'void') return constant(to, null)
  if (typeName(from) === typeName(to)) return value
  const convert = converter(from, to) ?? invalid(`${typeName(from)} cannot be cast to ${typeName(to)}`)
  return strict(to, [value], (each: Value) => convert(each) ?? invalid(`'${toText(each, from)}' is no ${typeName(to)}`))
}

/** A cast that keeps the order of values, so that statistics still apply. */
function widen(value: Expression, to: DataType): Expression {
  const { column, type } = value
  if (isIntegral(type) && isIntegral(to)) return { ...value, type: to }
  const widened = cast(value, to)
  const convert = converter(type, to)
  if (widened === value || !column || !convert) return widened
  return {
    ...widened,
    column: { indexes: column.indexes, widen: (bound) => convert(column.widen(bound) as Value) ?? null },
  }
}

function commonType(a: DataType, b: DataType): DataType {
  if (a === 'void' || b === 'void' || typeName(a) === typeName(b)) return a === 'void' ? b : a
  if (isIntegral(a) && isIntegral(b)) return rank(a) > rank(b) ? a : b
  if (isExact(a) && isExact(b)) {
    const [x, y] = [shapeOf(a), shapeOf(b)]
    const scale = Math.max(x.scale, y.scale)
    return `decimal(${Math.max(x.precision - x.scale, y.precision - y.scale) + scale},${scale})`
  }
  if (isNumeric(a) && isNumeric(b)) return 'double'
  if (isTemporal(a) && isTemporal(b)) return a === 'date' ? b : b === 'date' ? a : 'timestamp'
  return invalid(`${typeName(a)} and ${typeName(b)} do not go together; use CAST`)
}

/** Brings values to one type. A string constant is read as the type of the others. */
export function unify(values: Expression[]): Expression[] {
  if (values.some((value) => isExact(value.type) && !isConstant(value))) values.forEach(requireAllDigits)
  const other = values.find(({ type }) => type !== 'string' && type !== 'void')?.type
  const typed = values.map((value) => {
    if (!other || value.type !== 'string' || !isConstant(value)) return value
    return (isExact(other) && numberLiteral(String(value.evaluate([])).trim())) || cast(value, other)
  })
  const type = typed.reduce<DataType>((common, value) => commonType(common, value.type), 'void')
  return typed.map((value) => widen(value, type))
}

/** The cast that stores a value in a column. One that changes the kind of value must be written out. */
export function assignable(value: Expression, to: DataType): Expression {
  const from = value.type
  const sameKind =
    (isNumeric(from) && isNumeric(to)) || (isTemporal(from) && isTemporal(to)) || typeName(from) === typeName(to)
  if (sameKind || from === 'void' || (from === 'string' && isConstant(value))) return cast(value, to)
  return invalid(`it gives ${typeName(from)}, and the column is ${typeName(to)}; use CAST`)
}
