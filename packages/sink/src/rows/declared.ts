import type { AnyTopic, Codec } from '#core'
import type { DataType, StructField, StructType } from '#delta'
import { field, fieldIndex, struct, typeName } from '#delta/internal'
import type { RowSpec } from '../options/rows.ts'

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

type Shaping = RowSpec & { readonly source: AnyTopic }

/** The columns that the codecs alone decide, if the key's is among them. */
export function codecColumns(spec: Shaping): StructType | undefined {
  const { key, value } = spec.source
  if (spec.key === false || columnOf(KEY_COLUMN, key).length === 0) return undefined
  const values = spec.value === false || spec.transform ? [] : columnOf(spec.value ?? VALUE_COLUMN, value)
  return withImpliedColumns(struct(values), spec)
}

/** A declaration need not mention a key whose codec says what it is, nor the columns that the sink fills. */
export function withImpliedColumns(schema: StructType, spec: Shaping): StructType {
  const key = spec.key === false ? [] : columnOf(spec.key ?? KEY_COLUMN, spec.source.key)
  const added = spec.addedColumns.map(({ name, type }) => field(name, type ?? 'string'))
  const missing = (fields: StructField[]) => fields.filter(({ name }) => fieldIndex(schema, name) < 0)
  return struct([...missing(key), ...schema.fields, ...missing(added)])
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
