import type { DataType, StructType } from '#delta'
import { decimalShape, fieldIndex, isDecimal, isIntegral, struct, typeName } from '#delta/internal'

/** How wanted columns are held against a table's. */
export interface Comparison {
  /** What becomes of a column that the table lacks. */
  readonly missing: 'add' | 'refuse' | 'skip'
  /** Says where a wanted type is from. */
  wanted(type: string): string
  /** Whether a column of another type will do. By default none does. */
  holds?(have: DataType, want: DataType): boolean
}

export const DECLARED: Comparison = { missing: 'add', wanted: (type) => `is declared ${type}` }

export const fromAvro = (part: string, missing: Comparison['missing']): Comparison => ({
  missing,
  wanted: (type) => `${type} in the ${part}'s Avro schema`,
  holds: holdsAvro,
})

const MAX_SHOWN = 50

export function listDifferences(differences: readonly string[]): string {
  const more = differences.length - MAX_SHOWN
  return differences.slice(0, MAX_SHOWN).join('; ') + (more > 0 ? `; and ${more} more` : '')
}

/** The table's schema with the nullable columns that it gains, and every other way the two differ. */
export function reconcile(
  table: StructType,
  other: StructType,
  { missing, wanted: say, holds }: Comparison = DECLARED,
): { schema: StructType; differences: string[] } {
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
    if (have !== want && !holds?.(have, want)) {
      differences.push(`"${path}" is ${typeName(have)} in the table and ${say(typeName(want))}`)
    }
    return have
  }

  function mergeFields(have: StructType, want: StructType, prefix: string): StructType {
    const fields = [...have.fields]
    for (const wanted of want.fields) {
      const path = prefix + wanted.name
      const index = fieldIndex(have, wanted.name)
      const found = have.fields[index]
      if (found === undefined) {
        if (missing === 'skip') continue
        if (missing === 'refuse') differences.push(`"${path}" is not in the table and ${say(typeName(wanted.type))}`)
        else if (wanted.nullable) fields.push(wanted)
        else differences.push(`"${path}" is not in the table, and a new column cannot be NOT NULL`)
        continue
      }
      if (found.name !== wanted.name) differences.push(`"${path}" is spelt "${found.name}" in the table`)
      if (found.nullable && !wanted.nullable)
        differences.push(`"${path}" is nullable in the table and ${say('NOT NULL')}`)
      const type = merge(found.type, wanted.type, path)
      if (type !== found.type) fields[index] = { ...found, type }
    }
    return fields.every((each, index) => each === have.fields[index]) ? have : struct(fields)
  }

  return { schema: mergeFields(table, other, ''), differences }
}

const isText = (type: DataType) => isDecimal(type) || ['date', 'timestamp', 'timestamp_ntz'].includes(type as string)

/** Those pairs in which no value changes its meaning. One that is out of range is still refused when it is written. */
function holdsAvro(have: DataType, want: DataType): boolean {
  if (typeof have === 'object' || typeof want === 'object') {
    // Records and maps are both decoded as objects.
    const kinds = [have, want].map((type) => (typeof type === 'object' ? type.type : type))
    return kinds.includes('struct') && kinds.includes('map')
  }
  if (want === 'integer' || want === 'long') {
    return have === 'double' || isDecimal(have) || (want === 'integer' && isIntegral(have))
  }
  if (isDecimal(have) && isDecimal(want)) {
    const [column, value] = [decimalShape(have), decimalShape(want)]
    return column.scale >= value.scale && column.precision - column.scale >= value.precision - value.scale
  }
  return (
    (want === 'float' && have === 'double') ||
    (want === 'string' && isText(have)) ||
    (have === 'string' && isText(want))
  )
}
