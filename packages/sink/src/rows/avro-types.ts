import { isObject } from '#core'
import type { DataType } from '#delta'
import { field, struct } from '#delta/internal'
import type { Ignored } from './ignored.ts'

const MAX_PRECISION = 38

const PRIMITIVES = new Map<unknown, DataType>([
  ['boolean', 'boolean'],
  ['int', 'integer'],
  ['long', 'long'],
  ['float', 'float'],
  ['double', 'double'],
  ['string', 'string'],
  ['enum', 'string'],
  ['bytes', 'binary'],
  ['fixed', 'binary'],
])

const LOGICAL = new Map<unknown, DataType>([
  ['uuid', 'string'],
  ['big-decimal', 'string'],
  ['date', 'date'],
  ['time-millis', 'string'],
  ['time-micros', 'string'],
  ...['millis', 'micros', 'nanos'].flatMap((unit): [string, DataType][] => [
    [`timestamp-${unit}`, 'timestamp'],
    [`local-timestamp-${unit}`, 'timestamp_ntz'],
  ]),
  ['duration', struct(['months', 'days', 'milliseconds'].map((name) => field(name, 'long')))],
])

/**
 * The Delta type for what an Avro codec decodes. All of it is nullable: a tombstone has no fields, and a later schema
 * may drop any. `undefined` for what no column can be made for: null, an empty record, or a record inside itself.
 */
export function typeOfAvro(schema: unknown, ignored?: Ignored): DataType | undefined {
  if (Array.isArray(schema)) return typeOfUnion(schema, ignored)
  if (!isObject(schema)) return PRIMITIVES.get(schema)
  const { type, logicalType } = schema
  if (logicalType === 'decimal') {
    const precision = Number(schema.precision)
    return precision > MAX_PRECISION ? 'string' : `decimal(${precision},${Number(schema.scale ?? 0)})`
  }
  if (LOGICAL.has(logicalType)) return LOGICAL.get(logicalType)
  if (type === 'array') {
    const elementType = typeOfAvro(schema.items, ignored)
    return elementType && { type: 'array', elementType, containsNull: true }
  }
  if (type === 'map') {
    const valueType = typeOfAvro(schema.values)
    return valueType && { type: 'map', keyType: 'string', valueType, valueContainsNull: true }
  }
  if (!Array.isArray(schema.fields)) return typeOfAvro(type, ignored)
  return structOf(
    schema.fields.map((each: { name: string; type: unknown }) => [each.name, each.type]),
    ignored,
  )
}

/** Of several branches, a value has one field, named as in Avro's JSON encoding. */
function typeOfUnion(union: readonly unknown[], ignored: Ignored | undefined): DataType | undefined {
  const nameOf = (branch: unknown) => String(isObject(branch) ? (branch.name ?? branch.type) : branch)
  const branches = union.filter((branch) => nameOf(branch) !== 'null')
  if (branches.length === 1) return typeOfAvro(branches[0], ignored)
  return structOf(
    branches.map((branch) => [nameOf(branch), branch]),
    ignored,
  )
}

function structOf(members: readonly [string, unknown][], ignored: Ignored | undefined): DataType | undefined {
  const fields = members.flatMap(([name, schema]) => {
    const inner = ignored?.get(name)
    const type = inner === true ? undefined : typeOfAvro(schema, inner)
    return type ? field(name, type) : []
  })
  return fields.length > 0 ? struct(fields) : undefined
}
