import type { AnyTopic, Codec } from '#core'
import type { DataType, StructField, StructType } from '#delta'
import { field, fieldIndex, struct, typeName } from '#delta/internal'

export const KEY_COLUMN = 'key'
export const VALUE_COLUMN = 'value'

const CODEC_TYPES = new Map<string | undefined, DataType>([
  ['string', 'string'],
  ['long', 'long'],
  ['bytes', 'binary'],
])

function columnOf(name: string, codec: Codec<unknown>): StructField[] {
  const type = CODEC_TYPES.get(codec.describe?.().format)
  return type === undefined ? [] : [field(name, type)]
}

/** The columns that the codecs alone decide, if the key's is among them. */
export function codecColumns({ key, value }: AnyTopic): StructType | undefined {
  const keyColumn = columnOf(KEY_COLUMN, key)
  return keyColumn.length === 0 ? undefined : struct([...keyColumn, ...columnOf(VALUE_COLUMN, value)])
}

/** A declaration need not mention a key whose codec says what it is. */
export function withKeyColumn(schema: StructType, { key }: AnyTopic): StructType {
  return fieldIndex(schema, KEY_COLUMN) >= 0 ? schema : struct([...columnOf(KEY_COLUMN, key), ...schema.fields])
}

/** The table's schema with the nullable columns that only the declaration has, and every other way the two differ. */
export function reconcile(table: StructType, declared: StructType): { schema: StructType; differences: string[] } {
  const differences: string[] = []

  function merge(have: DataType, want: DataType, path: string): DataType {
    if (typeof have === 'object' && typeof want === 'object') {
      if (have.type === 'struct' && want.type === 'struct') return mergeFields(have, want, `${path}.`)
      if (have.type === 'array' && want.type === 'array') {
        const elementType = merge(have.elementType, want.elementType, `${path}.element`)
        return elementType === have.elementType ? have : { ...have, elementType }
      }
      if (have.type === 'map' && want.type === 'map' && typeName(have.keyType) === typeName(want.keyType)) {
        const valueType = merge(have.valueType, want.valueType, `${path}.value`)
        return valueType === have.valueType ? have : { ...have, valueType }
      }
    }
    if (have !== want) differences.push(`"${path}" is ${typeName(have)} in the table and is declared ${typeName(want)}`)
    return have
  }

  function mergeFields(have: StructType, want: StructType, prefix: string): StructType {
    const fields = [...have.fields]
    for (const wanted of want.fields) {
      const path = prefix + wanted.name
      const index = fieldIndex(have, wanted.name)
      const found = have.fields[index]
      if (found === undefined) {
        if (wanted.nullable) fields.push(wanted)
        else differences.push(`"${path}" is not in the table, and a new column cannot be NOT NULL`)
        continue
      }
      if (found.name !== wanted.name) differences.push(`"${path}" is spelt "${found.name}" in the table`)
      if (found.nullable && !wanted.nullable)
        differences.push(`"${path}" is nullable in the table and is declared NOT NULL`)
      const type = merge(found.type, wanted.type, path)
      if (type !== found.type) fields[index] = { ...found, type }
    }
    return fields.every((each, index) => each === have.fields[index]) ? have : struct(fields)
  }

  return { schema: mergeFields(table, declared, ''), differences }
}
