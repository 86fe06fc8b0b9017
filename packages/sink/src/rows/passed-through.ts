import { isDeepStrictEqual } from 'node:util'
import type { DataType, Row, StructType } from '#delta'
import { fieldIndex, getOwn, isRecord, isStruct, struct, valueEncoder } from '#delta/internal'

/**
 * Of the fields that a codec describes, those that `known` lacks and a transform has left as they were. They keep the
 * codec's types, which say more than their values do: a decimal and a date are both decoded as text.
 */
export function passedThrough(described: StructType, known: StructType, row: Row, decoded: () => unknown): StructType {
  const fields = described.fields.flatMap((each) => {
    const value = getOwn(row, each.name)
    if (value === null || value === undefined) return []
    const original = () => {
      const parent = decoded()
      return isRecord(parent) ? getOwn(parent, each.name) : undefined
    }
    const column = known.fields[fieldIndex(known, each.name)]?.type
    if (typeof column === 'string') return []
    if (column === undefined && isDeepStrictEqual(value, original()) && fits(each.type, value)) return each
    const inside = column ?? struct([])
    if (!isStruct(each.type) || !isStruct(inside) || !isRecord(value)) return []
    const type = passedThrough(each.type, inside, value, original)
    return type.fields.length > 0 ? { ...each, type } : []
  })
  return struct(fields)
}

function fits(type: DataType, value: unknown): boolean {
  try {
    valueEncoder(type, true, '')(value)
    return true
  } catch {
    return false
  }
}
