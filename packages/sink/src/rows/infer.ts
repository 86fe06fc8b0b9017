import { preview } from '#core'
import type { DataType, Row, StructField, StructType } from '#delta'
import { field, isRecord, redefine, struct } from '#delta/internal'

/** An object that is used as a map would otherwise add columns without end. */
const MAX_COLUMNS = 1000
const MAX_DEPTH = 32

/** The schema with the columns that a row adds to it, or the same object. Throws for a column that cannot be made. */
export function widenSchema(schema: StructType, row: Row): StructType {
  const wider = widenStruct(schema, row, 0)
  if (wider === schema) return schema
  if (countColumns(wider) > MAX_COLUMNS) {
    throw new Error(
      `its fields would take the table past ${MAX_COLUMNS} columns. Declare a schema, with a map for them`,
    )
  }
  // Refuses the names that Delta does.
  redefine(undefined, { schema: wider }, '')
  return wider
}

/** Whether a value gives no type away: null, or arrays and objects with nothing else in them. */
export function isBlank(value: unknown, depth = 0): boolean {
  if (value === null || value === undefined) return true
  const items = Array.isArray(value) ? value : isRecord(value) ? Object.values(value) : undefined
  return depth < MAX_DEPTH && items?.every((item) => isBlank(item, depth + 1)) === true
}

/** A type never changes once chosen. A value that does not fit it is left for the row's encoder to refuse. */
function widen(type: DataType | undefined, value: unknown, depth: number): DataType | undefined {
  if (typeof type === 'string' || value === null || value === undefined) return type
  if (depth > MAX_DEPTH) throw new Error(`it is nested more than ${MAX_DEPTH} deep`)
  if (Array.isArray(value)) {
    if (type && type.type !== 'array') return type
    let elementType = type?.elementType
    for (const item of value) elementType = widen(elementType, item, depth + 1)
    if (elementType === undefined || elementType === type?.elementType) return type
    return { type: 'array', elementType, containsNull: true }
  }
  if (!isRecord(value)) return type ?? scalarType(value)
  if (type && type.type !== 'struct') return type
  const wider = widenStruct(type ?? struct([]), value, depth + 1)
  return wider.fields.length > 0 ? wider : undefined
}

const positions = new WeakMap<StructType, Map<string, number>>()

function widenStruct(type: StructType, row: Row, depth: number): StructType {
  const known = positions.get(type) ?? new Map(type.fields.map(({ name }, index) => [name, index]))
  positions.set(type, known)
  let fields: StructField[] | undefined
  for (const name in row) {
    const index = known.get(name) ?? -1
    const column = index < 0 ? undefined : type.fields[index]
    const wider = widen(column?.type, row[name], depth)
    if (wider === undefined || wider === column?.type) continue
    fields ??= [...type.fields]
    if (column) fields[index] = { ...column, type: wider }
    else fields.push(field(name, wider))
  }
  return fields ? struct(fields) : type
}

function scalarType(value: unknown): DataType {
  // Every JavaScript number is a double, so a column that begins with whole numbers can take fractions later.
  if (typeof value === 'number' || value instanceof Number) return 'double'
  if (typeof value === 'string') return 'string'
  if (typeof value === 'boolean') return 'boolean'
  if (typeof value === 'bigint') return 'long'
  if (value instanceof Uint8Array) return 'binary'
  if (value instanceof Date) return 'timestamp'
  throw new Error(`no column type can be inferred for ${preview(value)}. Declare a schema`)
}

function countColumns(type: DataType): number {
  if (typeof type === 'string') return 1
  if (type.type === 'struct') return type.fields.reduce((total, each) => total + countColumns(each.type), 0)
  return countColumns(type.type === 'array' ? type.elementType : type.valueType)
}
