import { type Logger, preview, type RecordCursor } from '#core'
import type { Row } from '#delta'
import { struct, type TableDefinition, valueEncoder } from '#delta/internal'
import type { SinkSpec } from '../options/spec.ts'
import { addsFields } from '../table/properties.ts'
import type { CodecColumns, ColumnsOfRecord } from './codec-columns.ts'
import { Inference, isBlank } from './infer.ts'
import { KEY_COLUMN } from './names.ts'
import { fromAvro, listDifferences, reconcile } from './reconcile.ts'
import { unknownFieldSearch } from './unknown-fields.ts'

const MAX_WARNINGS = 100

/** Warns once of each field that is written as null for want of a type. */
export function blankWarner({ name }: SinkSpec, logger: Logger): (column: string) => void {
  const warnedOf = new Set<string>()
  return (column) => {
    if (warnedOf.has(column) || warnedOf.size >= MAX_WARNINGS) return
    warnedOf.add(column)
    logger.warn(
      { sink: name, column: column.slice(0, 300) },
      'An empty array or object has no type to infer, so it is written as null until the field has content. Declare a schema to keep it.',
    )
  }
}

/** Throws for a row with a field that has no column. `undefined` where those are ignored. */
export function unknownFieldCheck(
  spec: SinkSpec,
  table: TableDefinition,
  warnOfBlank: (column: string) => void,
): ((row: Row) => void) | undefined {
  const evolves = addsFields(spec, table)
  if (spec.ignoresUnknownFields && !evolves) return undefined
  let current: Row = {}
  const search = unknownFieldSearch(table.schema, (path, value) => {
    if (evolves && isBlank(value)) return warnOfBlank(path)
    if (evolves) throwIfNoColumnWouldDo(table, current)
    const advice = evolves
      ? 'Declare it in the schema, or list it in ignoreColumns'
      : path === KEY_COLUMN
        ? 'Add it, name another column in the option key, or set key: false'
        : "Add it to the sink's schema option, list it in ignoreColumns, or set schemaMode: 'evolve'"
    throw new Error(`the table has no column ${preview(path)} for ${preview(value)}. ${advice}`)
  })
  return (row) => {
    current = row
    search?.(row)
  }
}

/** Gives the reason why an evolving table has no column for a row: a limit, or values of several types. */
function throwIfNoColumnWouldDo({ schema, mappingMode }: TableDefinition, row: Row): void {
  const inference = new Inference(mappingMode !== 'none')
  inference.add(schema, [row])
  const changed = inference.widen(schema).fields.filter((each, index) => each !== schema.fields[index])
  valueEncoder(struct(changed), false, '', { ignoreUnknown: true })(row)
}

/** Throws for a record whose own Avro schema gives a column another type than the table has. */
export function writerCheck(columnsOf: ColumnsOfRecord, table: TableDefinition): (cursor: RecordCursor) => void {
  const verdicts = new WeakMap<CodecColumns, string>()
  return (cursor) => {
    for (const columns of columnsOf(cursor)) {
      const differences =
        verdicts.get(columns) ??
        listDifferences(reconcile(table.schema, columns.schema, fromAvro(columns.part, 'skip')).differences)
      verdicts.set(columns, differences)
      if (differences === '') continue
      const advice = 'Give the codec a reader schema, use a transform, or use another location'
      throw new Error(`its schema differs from the table's: ${differences}. ${advice}`)
    }
  }
}
