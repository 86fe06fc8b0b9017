import { DeltaError } from '../errors.ts'
import { isRecord, show } from '../values/encode.ts'
import type { Row } from '../values/stored.ts'
import { childTypes, type DataType, field, isStruct, type StructType, struct } from './types.ts'

const MAX_DEPTH = 64

/** The type of a value by itself. Void stands for what the value does not tell. */
function outline(value: unknown): DataType {
  if (typeof value === 'string') return 'string'
  if (typeof value === 'boolean') return 'boolean'
  // Even for a whole number, as the next one may not be.
  if (typeof value === 'number') return 'double'
  if (typeof value === 'bigint') return 'long'
  if (value instanceof Date) return 'timestamp'
  if (value instanceof Uint8Array) return 'binary'
  if (Array.isArray(value)) return { type: 'array', elementType: 'void', containsNull: true }
  if (value instanceof Map) return { type: 'map', keyType: 'void', valueType: 'void', valueContainsNull: true }
  return isRecord(value) ? struct([]) : 'void'
}

const isIncomplete = (type: DataType): boolean =>
  type === 'void' || (isStruct(type) && type.fields.length === 0) || childTypes(type).some(isIncomplete)

/** Gives `type` itself where the value needs nothing new. A value of the wrong type is left for the encoder to refuse. */
function grow(known: DataType, value: unknown, depth: number): DataType {
  if (value === null || value === undefined) return known
  if (depth > MAX_DEPTH)
    throw new DeltaError('INVALID_ROW', `A row is nested more than ${MAX_DEPTH} deep, or contains itself.`)
  const type = known === 'void' ? outline(value) : known
  if (typeof type === 'string') return type
  const growBy = (start: DataType, items: unknown[]) =>
    items.reduce<DataType>((each, item) => grow(each, item, depth + 1), start)
  if (type.type === 'array') {
    const elementType = Array.isArray(value) ? growBy(type.elementType, value) : type.elementType
    return elementType === type.elementType ? type : { ...type, elementType }
  }
  if (type.type === 'map') {
    const keyType = value instanceof Map && type.keyType === 'void' ? growBy('void', [...value.keys()]) : type.keyType
    const valueType = growBy(
      type.valueType,
      value instanceof Map ? [...value.values()] : isRecord(value) ? Object.values(value) : [],
    )
    return keyType === type.keyType && valueType === type.valueType ? type : { ...type, keyType, valueType }
  }
  let { fields } = type
  for (const [name, member] of isRecord(value) ? Object.entries(value) : []) {
    const index = fields.findIndex((each) => each.name === name)
    const before = fields[index] ?? field(name, 'void')
    const after = { ...before, type: grow(before.type, member, depth + 1) }
    if (after.type === 'void' && member !== null && member !== undefined) {
      throw new DeltaError('INVALID_ROW', `No column type can hold ${show(member)}, the value of "${name}".`)
    }
    if (after.type !== before.type) fields = index < 0 ? [...fields, after] : fields.with(index, after)
  }
  return fields === type.fields ? type : struct(fields)
}

/** The schema with nullable columns and fields added for what the rows have and it lacks; the same object if none. */
export function evolveSchema(schema: StructType, rows: readonly Row[]): StructType {
  const grown = rows.reduce<DataType>((type, row) => grow(type, row, 0), schema) as StructType
  const unclear = grown.fields.find((each, index) => each !== schema.fields[index] && isIncomplete(each.type))
  if (!unclear) return grown
  throw new DeltaError(
    'INVALID_ROW',
    `Cannot tell the type of "${unclear.name}" from empty or null values. Add the column with addColumns.`,
  )
}
