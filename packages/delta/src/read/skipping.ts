import { hasCode } from '../errors.ts'
import type { FileAction } from '../log/actions.ts'
import type { TableDefinition } from '../log/definition.ts'
import { FileStats } from '../log/file-stats.ts'
import { partitionValue } from '../log/partitions.ts'
import { type Expression, isConstant } from '../sql/expression.ts'
import { COMPARISONS } from '../sql/operators.ts'
import { compareStored, type Stored, type StoredRow } from '../values/stored.ts'
import { type ColumnRange, columnRange } from './column-range.ts'

export type FileFilter = (file: FileAction) => boolean

/** Whether a column's value may be below, equal to or above `value`, as the orders -1, 0 and 1. */
export function possibleOrders(
  { min, max, mayHaveValue, mayHideNaN }: ColumnRange,
  value: NonNullable<Stored>,
): number[] {
  if (!mayHaveValue) return []
  const low = min === undefined ? -1 : Math.sign(compareStored(min, value))
  const high = max === undefined ? 1 : Math.sign(compareStored(max, value))
  const orders = [-1, 0, 1].filter((order) => order >= low && order <= high)
  return mayHideNaN ? [...orders, Number.isNaN(value) ? 0 : 1] : orders
}

/** Answers, for one file, whether a condition may come out a given way for some row. In doubt, it may. */
class FileFacts {
  readonly #definition: TableDefinition
  readonly #file: FileAction
  readonly #ranges = new Map<Expression, ColumnRange>()
  #stats: FileStats | undefined

  constructor(definition: TableDefinition, file: FileAction) {
    this.#definition = definition
    this.#file = file
  }

  mayBe(outcome: boolean, condition: Expression): boolean {
    if ([...condition.columns].every((index) => this.#definition.partitionIndexes.includes(index))) {
      return this.#byPartition(outcome, condition)
    }
    const { name = '', args = [] } = condition.operator ?? {}
    const [left, right] = args as [Expression, Expression]
    if (name === 'not') return this.mayBe(!outcome, left)
    if (name === 'and' || name === 'or') {
      const may = (arg: Expression) => this.mayBe(outcome, arg)
      return (name === 'and') === outcome ? args.every(may) : args.some(may)
    }
    if (name === 'isnull') return (outcome ? this.#range(left)?.mayBeNull : this.#range(left)?.mayHaveValue) ?? true
    if (name === 'in') {
      const may = (choice: Expression) => this.#compares(left, choice, (order) => (order === 0) === outcome)
      return outcome ? args.slice(1).some(may) : args.slice(1).every(may)
    }
    const holds = COMPARISONS[name]
    if (!holds || (name === '<=>' && (!outcome || args.some((arg) => isConstant(arg) && arg.evaluate([]) === null))))
      return true
    if (isConstant(left)) return this.#compares(right, left, (order) => holds(-order) === outcome)
    return this.#compares(left, right, (order) => holds(order) === outcome)
  }

  #byPartition(outcome: boolean, condition: Expression): boolean {
    const row: StoredRow = []
    for (const index of condition.columns) row[index] = partitionValue(this.#definition, this.#file, index)
    try {
      return condition.evaluate(row) === outcome
    } catch (error) {
      // The rest of the condition may keep every row from reaching the part that fails.
      if (hasCode(error, 'INVALID_EXPRESSION')) return true
      throw error
    }
  }

  #compares(column: Expression, other: Expression, wanted: (order: number) => boolean): boolean {
    const range = this.#range(column)
    if (!range || !isConstant(other)) return true
    const value = other.evaluate([])
    return value !== null && possibleOrders(range, value).some(wanted)
  }

  #range(expression: Expression): ColumnRange | undefined {
    const { column } = expression
    if (!column || this.#ranges.has(expression)) return this.#ranges.get(expression)
    this.#stats ??= new FileStats(this.#file)
    const range = columnRange(this.#definition, this.#file, this.#stats, column.indexes)
    const widen = (bound: ColumnRange['min']) => {
      try {
        return bound === undefined ? undefined : (column.widen(bound) ?? undefined)
      } catch {
        // A loosened bound can lie outside the type.
        return undefined
      }
    }
    this.#ranges.set(expression, { ...range, min: widen(range.min), max: widen(range.max) })
    return this.#ranges.get(expression)
  }
}

/** False for a file whose partition values or statistics prove that no row meets the condition. */
export function fileFilter(definition: TableDefinition, condition: Expression | undefined): FileFilter {
  return condition ? (file) => new FileFacts(definition, file).mayBe(true, condition) : () => true
}
