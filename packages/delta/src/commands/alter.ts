import { DeltaError } from '../errors.ts'
import { sameMetadata } from '../log/actions.ts'
import type { TableDefinition } from '../log/definition.ts'
import { CONSTRAINT_PREFIX, MAPPING_MODE, MAX_COLUMN_ID, STATS_COLUMNS } from '../log/properties.ts'
import { type DefinitionChange, redefine } from '../log/redefine.ts'
import type { TableLog } from '../log/table-log.ts'
import { readFiles } from '../read/scan.ts'
import { declareSchema, GENERATION_EXPRESSION, type SchemaDeclaration } from '../schema/declare.ts'
import { quoteName, type StructField, type StructType, struct } from '../schema/types.ts'
import { compileCondition, namedColumn, refuseQuotedColumns } from '../sql/compile.ts'
import type { Operation } from '../transaction/commit-info.ts'
import { RowRules } from '../write/row-rules.ts'
import { type CommitResult, runCommand } from './run.ts'

function refuse(message: string): never {
  throw new DeltaError('INVALID_ARGUMENT', message)
}

function alter(
  log: TableLog,
  operation: Operation,
  change: (current: TableDefinition) => DefinitionChange,
): Promise<CommitResult> {
  return runCommand(log, {}, async ({ snapshot, transaction }) => {
    const current = snapshot.definition
    const definition = redefine(current, change(current), log.storage.location)
    // New metadata would make every concurrent writer start again.
    if (definition.protocol === current.protocol && sameMetadata(definition.metadata, current.metadata))
      return operation
    // Also refuses to rename or drop a column that a constraint or a generated column uses.
    const rules = new RowRules(definition)
    const constrains = ([key, value]: [string, string]) =>
      key.startsWith(CONSTRAINT_PREFIX) && current.configuration[key] !== value
    if (Object.entries(definition.configuration).some(constrains)) {
      transaction.dependOnSearch(() => true)
      for await (const rows of readFiles(snapshot, snapshot.files())) for (const row of rows) rules.check(row)
    }
    transaction.redefine(definition)
    return operation
  })
}

export function addColumns(log: TableLog, columns: SchemaDeclaration): Promise<CommitResult> {
  return alter(log, { operation: 'ADD COLUMNS', parameters: { columns } }, ({ schema }) => {
    const { fields } = declareSchema(columns)
    const unfilled = fields.find(({ nullable, metadata }) => !nullable || GENERATION_EXPRESSION in metadata)
    if (unfilled) refuse(`Cannot add "${unfilled.name}" as NOT NULL or generated: existing rows would hold null in it.`)
    return { schema: struct([...schema.fields, ...fields]) }
  })
}

function replaceField(
  type: StructType,
  [index, ...deeper]: readonly number[],
  replace: (field: StructField) => StructField[],
): StructType {
  const inner = (each: StructField) => [{ ...each, type: replaceField(each.type as StructType, deeper, replace) }]
  return struct(
    type.fields.flatMap((each, position) =>
      position !== index ? [each] : deeper.length > 0 ? inner(each) : replace(each),
    ),
  )
}

function mappedColumn({ schema, mappingMode }: TableDefinition, name: string, command: string): readonly number[] {
  const { indexes } = namedColumn(schema, name, command).column
  if (mappingMode !== 'none') return indexes
  return refuse(
    `${command} needs column mapping, which some readers lack. To turn it on: setProperties({ '${MAPPING_MODE}': 'name' }).`,
  )
}

/** The columns that get statistics are listed by name, so the list follows a rename, or a drop if there is no `name`. */
function withStatsColumns(current: TableDefinition, column: string, name?: string): DefinitionChange {
  const listed = current.configuration[STATS_COLUMNS]
  if (listed === undefined) return {}
  const depth = namedColumn(current.schema, column, 'column').column.indexes.length
  const entries = listed.split(',').flatMap((entry) => {
    const plain = entry.trim().replaceAll('`', '')
    if (!`${plain}.`.toLowerCase().startsWith(`${column}.`.toLowerCase())) return entry
    if (name === undefined) return []
    const below = plain.slice(column.length).split('.').slice(1)
    return [...column.split('.').slice(0, depth - 1), name, ...below].map(quoteName).join('.')
  })
  return withProperties(current, { [STATS_COLUMNS]: entries.join() || null })
}

export function renameColumn(log: TableLog, column: string, name: string): Promise<CommitResult> {
  return alter(
    log,
    { operation: 'RENAME COLUMN', parameters: { oldColumnPath: column, newColumnPath: name } },
    (current) => {
      if (typeof name !== 'string') refuse('renameColumn needs a column and its new name.')
      const schema = replaceField(current.schema, mappedColumn(current, column, 'renameColumn'), (each) => [
        { ...each, name },
      ])
      return {
        ...withStatsColumns(current, column, name),
        schema,
        partitionColumns: current.partitionIndexes.map((index) => (schema.fields[index] as StructField).name),
      }
    },
  )
}

export function dropColumn(log: TableLog, column: string): Promise<CommitResult> {
  return alter(log, { operation: 'DROP COLUMNS', parameters: { columns: [column] } }, (current) => {
    const indexes = mappedColumn(current, column, 'dropColumn')
    if (current.partitionIndexes.includes(indexes[0] as number))
      refuse(`Cannot drop "${column}": it is a partition column.`)
    return { ...withStatsColumns(current, column), schema: replaceField(current.schema, indexes, () => []) }
  })
}

function withProperties(
  { configuration }: TableDefinition,
  changes: Readonly<Record<string, string | null>>,
): DefinitionChange {
  const entries = Object.entries({ ...configuration, ...changes })
  return { configuration: Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null)) }
}

export function setProperties(log: TableLog, changes: Readonly<Record<string, string | null>>): Promise<CommitResult> {
  return alter(log, { operation: 'SET TBLPROPERTIES', parameters: { properties: changes } }, (current) => {
    if (typeof changes !== 'object' || changes === null) refuse('setProperties needs an object of properties.')
    if (MAX_COLUMN_ID in changes) refuse(`${MAX_COLUMN_ID} is kept by the table itself.`)
    return withProperties(current, changes)
  })
}

function constraintKey(name: string): string {
  return typeof name === 'string' && /^\w+$/.test(name)
    ? CONSTRAINT_PREFIX + name.toLowerCase()
    : refuse(`A constraint's name is letters, digits and _, not "${name}".`)
}

export function addConstraint(log: TableLog, name: string, condition: string): Promise<CommitResult> {
  return alter(log, { operation: 'ADD CONSTRAINT', parameters: { name, expr: condition } }, (current) => {
    const key = constraintKey(name)
    if (key in current.configuration) refuse(`There is already a constraint "${name}": ${current.configuration[key]}.`)
    refuseQuotedColumns(condition, current.schema)
    compileCondition(condition, current.schema)
    return withProperties(current, { [key]: condition })
  })
}

export function dropConstraint(log: TableLog, name: string): Promise<CommitResult> {
  return alter(log, { operation: 'DROP CONSTRAINT', parameters: { name } }, (current) => {
    const key = Object.keys(current.configuration).find(
      (each) => each.toLowerCase() === `${CONSTRAINT_PREFIX}${name}`.toLowerCase(),
    )
    return withProperties(current, { [key ?? refuse(`There is no constraint "${name}".`)]: null })
  })
}
