import { randomUUID } from 'node:crypto'
import { mapFields, type StructType } from './types.ts'

export type MappingMode = 'none' | 'name' | 'id'

export const COLUMN_ID = 'delta.columnMapping.id'
const PHYSICAL_NAME = 'delta.columnMapping.physicalName'

/** The schema as data files, statistics and partition values spell it. Only a mapped table's fields keep an id. */
export function physicalSchema(schema: StructType, mode: MappingMode): StructType {
  return mapFields(schema, (each) =>
    mode === 'none'
      ? { ...each, metadata: {} }
      : {
          ...each,
          name: String(each.metadata[PHYSICAL_NAME] ?? each.name),
          metadata: { [COLUMN_ID]: each.metadata[COLUMN_ID] },
        },
  )
}

/** Gives an id and a physical name to each field without one. `keepNames` is for columns that files already hold. */
export function assignMapping(schema: StructType, lastId: number, keepNames: boolean) {
  let maxId = lastId
  const mapped = mapFields(schema, (each) => {
    const id = each.metadata[COLUMN_ID]
    if (id !== undefined) maxId = Math.max(maxId, Number(id))
    return each
  })
  const assigned = mapFields(mapped, (each) => {
    if (each.metadata[COLUMN_ID] !== undefined) return each
    const name = keepNames ? each.name : `col-${randomUUID()}`
    return { ...each, metadata: { ...each.metadata, [COLUMN_ID]: ++maxId, [PHYSICAL_NAME]: name } }
  })
  return { schema: assigned, maxId }
}
