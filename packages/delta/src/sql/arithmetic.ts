import { type DataType, isFloating, isIntegral, typeName } from '../schema/types.ts'
import { divideRounded, powerOfTen, rescaleRounded } from '../values/decimal.ts'
import type { Whole } from '../values/stored.ts'
import { cast, fitter, isNumeric, shapeOf, unify } from './casts.ts'
import { constant, type Expression, invalid, isConstant, strict } from './expression.ts'

export type Arithmetic = '+' | '-' | '*' | '/' | '%'
type Shape = { precision: number; scale: number }

const nonZero = <T extends Whole>(divisor: T): T =>
  divisor ? divisor : Number.isNaN(divisor) ? divisor : invalid('division by zero')

const ON_DOUBLES: Record<Arithmetic, (a: number, b: number) => number> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / nonZero(b),
  '%': (a, b) => a % nonZero(b),
}

const ON_WHOLES: Record<Arithmetic, (a: bigint, b: bigint) => bigint> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => divideRounded(a, nonZero(b)),
  '%': (a, b) => a % nonZero(b),
}

function operandShape(operand: Expression): Shape {
  if (!isIntegral(operand.type) || !isConstant(operand)) return shapeOf(operand.type)
  return { precision: String(operand.evaluate([])).replace('-', '').length, scale: 0 }
}

/** Spark's result types, which generated columns must follow to the last digit. */
function decimalResult(operator: Arithmetic, a: Shape, b: Shape): Shape {
  const [left, right] = [a.precision - a.scale, b.precision - b.scale]
  const wider = Math.max(a.scale, b.scale)
  const [digits, scale] = {
    '+': [Math.max(left, right) + 1, wider],
    '-': [Math.max(left, right) + 1, wider],
    '*': [left + right + 1, a.scale + b.scale],
    '/': [left + b.scale, Math.max(6, a.scale + b.precision + 1)],
    '%': [Math.min(left, right), wider],
  }[operator] as [number, number]
  if (digits + scale <= 38) return { precision: digits + scale, scale }
  return { precision: 38, scale: Math.max(38 - digits, Math.min(scale, 6)) }
}

function onDecimals(operator: Arithmetic, left: Expression, right: Expression): Expression {
  const [a, b] = [operandShape(left), operandShape(right)]
  const { precision, scale } = decimalResult(operator, a, b)
  const type: DataType = `decimal(${precision},${scale})`
  const exactScale = operator === '*' ? a.scale + b.scale : operator === '/' ? scale : Math.max(a.scale, b.scale)
  const leftFactor = powerOfTen(operator === '*' ? 0 : operator === '/' ? scale + b.scale : exactScale - a.scale)
  const rightFactor = powerOfTen(operator === '*' ? 0 : operator === '/' ? a.scale : exactScale - b.scale)
  const fit = fitter(type)
  return strict(type, [left, right], (x: Whole, y: Whole) => {
    const unscaled = ON_WHOLES[operator](BigInt(x) * leftFactor, BigInt(y) * rightFactor)
    return fit(rescaleRounded({ unscaled, scale: exactScale }, scale))
  })
}

export function arithmetic(operator: Arithmetic, left: Expression, right: Expression): Expression {
  if (left.type === 'void' || right.type === 'void') return constant('void', null)
  if (!isNumeric(left.type) || !isNumeric(right.type)) {
    return invalid(`${operator} takes numbers, not ${typeName(left.type)} and ${typeName(right.type)}`)
  }
  const { type } = unify([left, right])[0] as Expression
  if (isFloating(type) || (isIntegral(type) && operator === '/')) {
    const result = strict('double', [cast(left, 'double'), cast(right, 'double')], ON_DOUBLES[operator])
    return type === 'float' && operator !== '/' ? cast(result, 'float') : result
  }
  if (!isIntegral(type)) return onDecimals(operator, left, right)
  const fit = fitter(type)
  return strict(type, [left, right], (a: Whole, b: Whole) => fit(ON_WHOLES[operator](BigInt(a), BigInt(b))))
}
