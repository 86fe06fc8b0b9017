import type { StructType } from '#delta'
import { type Snapshot, struct } from '#delta/internal'

/** For a table that must be made, to hold offsets, before anything is known that could be a column. */
export const PLACEHOLDER = '_placeholder'

/** A column can go only while no file has it. */
export function withoutPlaceholder(schema: StructType, snapshot: Snapshot): StructType {
  const others = schema.fields.filter(({ name }) => name !== PLACEHOLDER)
  const isSpare = others.length < schema.fields.length && others.length > snapshot.partitionColumns.length
  const stoodAlone = snapshot.schema.fields.length === snapshot.partitionColumns.length + 1
  return isSpare && stoodAlone && snapshot.files().length === 0 ? struct(others) : schema
}
