import { typeName } from '../schema/types.ts'
import { compareStored, identityOf, type StoredRow } from '../values/stored.ts'
import { cast, unify } from './casts.ts'
import { derived, type Expression, invalid, isConstant, strict, type Value } from './expression.ts'

/** What each comparison asks of the order of its operands. */
export const COMPARISONS: Record<string, (order: number) => boolean> = {
  '=': (order) => order === 0,
  '!=': (order) => order !== 0,
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
  '<=>': (order) => order === 0,
}

export function condition(value: Expression): Expression {
  if (value.type === 'boolean' || value.type === 'void') return cast(value, 'boolean')
  return invalid(`expected a condition, not a value of type ${typeName(value.type)}`)
}

export function comparison(name: string, operands: Expression[]): Expression {
  const [left, right] = unify(operands) as [Expression, Expression]
  const holds = COMPARISONS[name] as (order: number) => boolean
  const nullSafe = name === '<=>'
  const evaluate = (row: StoredRow) => {
    const a = left.evaluate(row)
    const b = right.evaluate(row)
    return (a === null || b === null) && !nullSafe ? null : holds(compareStored(a, b))
  }
  return derived('boolean', [left, right], evaluate, name)
}

export function logical(name: 'and' | 'or', operands: Expression[]): Expression {
  const args = operands.map(condition)
  const decisive = name === 'or'
  const evaluate = (row: StoredRow) => {
    let result: boolean | null = !decisive
    for (const arg of args) {
      const value = arg.evaluate(row)
      if (value === decisive) return decisive
      if (value === null) result = null
    }
    return result
  }
  return derived('boolean', args, evaluate, name)
}

export function membership(operands: Expression[]): Expression {
  const args = unify(operands)
  const [subject, ...choices] = args as [Expression, ...Expression[]]
  if (!choices.every(isConstant))
    return logical(
      'or',
      choices.map((choice) => comparison('=', [subject, choice])),
    )
  const members = new Set(choices.map((choice) => identityOf(choice.evaluate([]))))
  const otherwise = members.has(identityOf(null)) ? null : false
  const evaluate = (row: StoredRow) => {
    const value = subject.evaluate(row)
    return value === null ? null : members.has(identityOf(value)) || otherwise
  }
  return derived('boolean', args, evaluate, 'in')
}

/** Takes conditions and their values in turn, and last the value for when none holds. */
export function choice(operands: Expression[]): Expression {
  const isCondition = (index: number) => index % 2 === 0 && index < operands.length - 1
  const conditions = operands.filter((_, index) => isCondition(index)).map(condition)
  const values = unify(operands.filter((_, index) => !isCondition(index)))
  return derived((values[0] as Expression).type, operands, (row) =>
    (values.at(conditions.findIndex((each) => each.evaluate(row) === true)) as Expression).evaluate(row),
  )
}

export function coalesce(operands: Expression[]): Expression {
  const args = unify(operands)
  return derived((args[0] as Expression).type, args, (row) => {
    for (const arg of args) {
      const value = arg.evaluate(row)
      if (value !== null) return value
    }
    return null
  })
}

export const negation = (operand: Expression): Expression =>
  strict('boolean', [condition(operand)], (value: Value) => !value, 'not')

export const nullTest = (operand: Expression): Expression =>
  derived('boolean', [operand], (row) => operand.evaluate(row) === null, 'isnull')
