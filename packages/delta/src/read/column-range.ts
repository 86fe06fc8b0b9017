import type { FileAction } from '../log/actions.ts'
import type { TableDefinition } from '../log/definition.ts'
import { type FileStats, NAN_AWARE_TAG } from '../log/file-stats.ts'
import { partitionValue } from '../log/partitions.ts'
import {
  type DataType,
  isDecimal,
  isFloating,
  isTimestamp,
  type StructField,
  type StructType,
} from '../schema/types.ts'
import type { Value } from '../sql/expression.ts'
import { type Whole, whole } from '../values/stored.ts'

/** What is known of one column in one file. A missing bound is unknown. */
export interface ColumnRange {
  min: Value | undefined
  max: Value | undefined
  mayBeNull: boolean
  mayHaveValue: boolean
  /** NaN may be there although `max` is a number. */
  mayHideNaN: boolean
}

/** Moves a bound outwards by as much as any writer may have cut from it. */
function loosen(bound: Value | undefined, type: DataType, direction: 1n | -1n): Value | undefined {
  if (bound === undefined || type === 'binary' || Number.isNaN(bound)) return undefined
  if (isTimestamp(type)) return whole(BigInt(bound as Whole) + direction * 999n)
  if (isDecimal(type)) {
    // Some writers pass decimals through a double.
    const exact = BigInt(bound as Whole)
    return whole(exact + (direction * (exact < 0n ? -exact : exact)) / 10n ** 14n)
  }
  const mayBeCut = typeof bound === 'string' && direction > 0n && bound.length >= 32
  return mayBeCut ? `${bound.replace(/\ufffd$/, '')}\u{10ffff}\u{10ffff}` : bound
}

function fieldsAlong(schema: StructType, indexes: readonly number[]): StructField[] {
  const fields: StructField[] = []
  for (const index of indexes) fields.push(((fields.at(-1)?.type ?? schema) as StructType).fields[index] as StructField)
  return fields
}

export function columnRange(
  definition: TableDefinition,
  file: FileAction,
  stats: FileStats,
  indexes: readonly number[],
): ColumnRange {
  const [top = 0] = indexes
  if (definition.partitionIndexes.includes(top)) {
    const value = partitionValue(definition, file, top) ?? undefined
    return {
      min: value,
      max: value,
      mayBeNull: value === undefined,
      mayHaveValue: value !== undefined,
      mayHideNaN: false,
    }
  }
  const path = fieldsAlong(definition.physicalSchema, indexes).map((each) => each.name)
  const { type, metadata } = fieldsAlong(definition.schema, indexes).at(-1) as StructField
  // A float's bound, in its shortest digits, is another number when read as a double.
  const bounded = !(type === 'double' && 'delta.typeChanges' in metadata)
  const bound = (kind: string) => (bounded ? (stats.get([kind, ...path], type) ?? undefined) : undefined)
  const nulls = typeof type === 'string' ? stats.get(['nullCount', ...path], 'long') : undefined
  return {
    min: loosen(bound('minValues'), type, -1n),
    max: loosen(bound('maxValues'), type, 1n),
    mayBeNull: nulls !== 0,
    mayHaveValue: nulls === undefined || nulls !== stats.rows,
    mayHideNaN: isFloating(type) && !file.tags?.[NAN_AWARE_TAG],
  }
}
