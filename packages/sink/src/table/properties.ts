import type { TableDefinition } from '#delta/internal'
import type { RowSpec } from '../options/rows.ts'
import { KEY_COLUMN } from '../rows/names.ts'

const SCHEMA_ORIGIN = 'millrace.schema'
const KEY_COLUMNS = 'millrace.keyColumns'

/** Marks a table whose columns the sink chose, and may add to. */
export const INFERRED = { [SCHEMA_ORIGIN]: 'inferred' }
/** Marks one that had to be made before any row, whose first rows choose its columns even in `validate` mode. */
export const PENDING = { [SCHEMA_ORIGIN]: 'pending' }

export const isPending = ({ configuration }: TableDefinition): boolean => configuration[SCHEMA_ORIGIN] === 'pending'

/** Whether a field that has no column gets one. Without a table yet, whether the records choose its columns. */
export function addsFields({ schema, schemaMode, follows }: RowSpec, table: TableDefinition | undefined): boolean {
  if (follows) return false
  if (schemaMode === 'evolve') return true
  if (schema !== undefined) return false
  if (table === undefined || isPending(table)) return true
  return schemaMode === undefined && table.configuration[SCHEMA_ORIGIN] === 'inferred'
}

/** The columns that make up a mirror's key. They are in the table so that an index can be built from its rows alone. */
export function keyColumnsOf({ configuration }: TableDefinition): string[] {
  const listed = configuration[KEY_COLUMNS]
  return listed === undefined ? [KEY_COLUMN] : JSON.parse(listed)
}

export const keyColumnsProperty = (names: readonly string[]) => ({ [KEY_COLUMNS]: JSON.stringify(names) })
