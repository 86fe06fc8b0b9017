import { anObject, listOf } from '#core'
import type { SchemaDeclaration, StructType } from '#delta'
import { declareSchema, redefine } from '#delta/internal'
import { withKeyColumn } from '../rows/declared.ts'
import type { SinkBasics } from './spec.ts'

/** How records become rows. */
export interface RowOptions {
  /** Such as `{ city: 'string', departures: 'long' }`. The default is the existing table's, else it is inferred. */
  readonly schema?: SchemaDeclaration
  /** The columns to partition a new table by. */
  readonly partitionBy?: readonly string[]
}

export interface RowSpec {
  readonly schema: StructType | undefined
  readonly partitionBy: readonly string[] | undefined
}

export const rowRules = {
  schema: anObject,
  partitionBy: listOf('column names', (name) => typeof name === 'string'),
}

export function rowSpecOf({ schema: declared, partitionBy }: RowOptions, { source, location }: SinkBasics): RowSpec {
  const schema = declared && withKeyColumn(declareSchema(declared), source)
  // Finds what creating the table would, before anything runs.
  if (schema) redefine(undefined, { schema, partitionColumns: partitionBy }, location)
  return { schema, partitionBy: partitionBy && [...partitionBy] }
}
