import type { StructType } from '#delta'
import { field, fieldIndex, mapFields, struct, type TableDefinition } from '#delta/internal'
import { addsFields } from '../table/properties.ts'
import { fixedColumns, type Shaping } from './codec-columns.ts'
import { type Comparison, DECLARED, fromAvro, listDifferences, reconcile } from './reconcile.ts'

const anyType = () => true

/**
 * The columns that are known without reading a record: the table's, with those of the declaration, the followed table,
 * the codecs and the options, as far as the sink may add them. Throws with every difference that remains.
 */
export function plannedSchema(spec: Shaping, table: TableDefinition | undefined, followed?: StructType): StructType {
  const mayAlter = table === undefined || spec.schemaMode !== 'validate'
  const infers = addsFields(spec, table)
  const given = spec.schema ?? (followed && mapFields(followed, ({ name, type }) => field(name, type)))
  // A declaration need not mention the key, nor the columns that the sink fills.
  const implies = infers || (mayAlter && given !== undefined)
  const key = fixedColumns(spec, 'key')
  const value = fixedColumns(spec, 'value')
  const differences: string[] = []
  let schema = table?.schema ?? struct([])
  const compare = (wanted: StructType, comparison: Comparison) => {
    const result = reconcile(schema, wanted, comparison)
    schema = result.schema
    differences.push(...result.differences)
  }

  if (given && table === undefined) {
    const keyFields = key?.schema.fields.filter(({ name }) => fieldIndex(given, name) < 0) ?? []
    schema = struct([...keyFields, ...given.fields])
  } else if (given) {
    const wanted = spec.schema ? DECLARED.wanted : (type: string) => `${type} in the table that it follows`
    compare(given, { missing: mayAlter ? 'add' : 'refuse', wanted })
  }
  for (const columns of [key, value]) {
    if (columns === undefined) continue
    const { part, isAvro } = columns
    // The topic may have no keys, so a table need not have the column that a key would get by default.
    const mayLack = spec.ignoresUnknownFields || (part === 'key' && spec.key === undefined && !isAvro)
    const missing = (part === 'key' ? implies : infers) ? 'add' : mayLack ? 'skip' : 'refuse'
    const byCodec: Comparison = { missing, wanted: (type) => `would hold the ${part} as ${type}`, holds: anyType }
    compare(columns.schema, isAvro ? fromAvro(part, missing) : byCodec)
  }
  const added = spec.addedColumns.flatMap(({ name, type }) => (type || !infers ? field(name, type ?? 'string') : []))
  const wanted = (type: string) => `the options fill it with a ${type}`
  compare(struct(added), { missing: implies ? 'add' : 'refuse', wanted, holds: anyType })

  if (differences.length === 0) return schema
  const lacks = differences.some((each) => each.includes('is not in the table and'))
  const advice = `${lacks ? "schemaMode: 'evolve' adds missing columns. Otherwise change" : 'Change'} the options, or use another location`
  throw new Error(`the schema differs from the table's: ${listDifferences(differences)}. ${advice}.`)
}
