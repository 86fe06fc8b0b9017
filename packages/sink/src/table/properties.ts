import type { TableDefinition } from '#delta/internal'
import type { RowSpec } from '../options/rows.ts'
import { KEY_COLUMN } from '../rows/declared.ts'

const SCHEMA_ORIGIN = 'millrace.schema'
const KEY_COLUMNS = 'millrace.keyColumns'

/** Marks a table whose columns the sink chose, and may add to. */
export const INFERRED = { [SCHEMA_ORIGIN]: 'inferred' }

/** Whether a field that has no column gets one. Without a table yet, whether the records choose its columns. */
export function addsFields({ schema, schemaMode }: RowSpec, table: TableDefinition | undefined): boolean {
  if (schemaMode === 'evolve') return true
  if (schema !== undefined) return false
  return table === undefined || (schemaMode === undefined && table.configuration[SCHEMA_ORIGIN] === 'inferred')
}

/** The columns that make up a mirror's key. They are in the table so that an index can be built from its rows alone. */
export function keyColumnsOf({ configuration }: TableDefinition): string[] {
  const listed = configuration[KEY_COLUMNS]
  return listed === undefined ? [KEY_COLUMN] : JSON.parse(listed)
}

export const keyColumnsProperty = (names: readonly string[]) => ({ [KEY_COLUMNS]: JSON.stringify(names) })
