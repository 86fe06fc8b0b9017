import { DeltaError } from '../errors.ts'
import type { DataType } from '../schema/types.ts'
import type { Stored, StoredRow } from '../values/stored.ts'

export type Value = NonNullable<Stored>

/** An expression bound to a schema. The null literal has the type void. */
export interface Expression {
  type: DataType
  evaluate(row: StoredRow): Stored
  /** The positions of the top-level columns that it reads: none for a constant. */
  columns: ReadonlySet<number>
  /** Set where it is just a column, possibly widened: statistics can then bound it. */
  column?: { indexes: readonly number[]; widen(value: Value): Stored }
  /** Set for a parameter that is a whole `number` past 2^53, which can only stand for a double. */
  rounded?: boolean
  /** Set for the operators that file skipping looks into. */
  operator?: { name: string; args: Expression[] }
}

export function invalid(reason: string): never {
  throw new DeltaError('INVALID_EXPRESSION', reason)
}

export const constant = (type: DataType, value: Stored): Expression => ({
  type,
  evaluate: () => value,
  columns: new Set(),
})

export const isConstant = (expression: Expression): boolean => expression.columns.size === 0

/** An expression over `args`, worked out at once if they are all constants. */
export function derived(
  type: DataType,
  args: Expression[],
  evaluate: Expression['evaluate'],
  name?: string,
): Expression {
  const columns = new Set(args.flatMap((arg) => [...arg.columns]))
  if (columns.size === 0) return constant(type, evaluate([]))
  return { type, evaluate, columns, operator: name ? { name, args } : undefined }
}

/** An expression that is null when any of its arguments is. */
export function strict(
  type: DataType,
  args: Expression[],
  apply: (...values: never[]) => Stored,
  name?: string,
): Expression {
  const run = apply as (...values: Stored[]) => Stored
  const evaluate = (row: StoredRow) => {
    const values = args.map((arg) => arg.evaluate(row))
    return values.includes(null) ? null : run(...values)
  }
  return derived(type, args, evaluate, name)
}
