import { type MillraceError, messageOf } from '#core'
import type { StructType } from '#delta'
import { field, fieldIndex, type Snapshot, struct } from '#delta/internal'
import type { SinkParts } from '../mode.ts'
import { type Cut, eachRecord, type Pace } from '../partition.ts'
import { KEY_COLUMN } from '../rows/declared.ts'
import { widenSchema } from '../rows/infer.ts'
import { isInferred, keyColumnsOf, keyColumnsProperty } from './properties.ts'

/**
 * Creates the table for these records, or changes it as far as the sink may: it adds columns to an inferred schema,
 * and names the key columns of an empty mirror. False when that would change nothing.
 */
export async function fitTable(
  { spec, target, shaper }: SinkParts,
  snapshot: Snapshot | undefined,
  cuts: readonly Cut[],
  pace: Pace,
): Promise<boolean> {
  const infers = snapshot === undefined || (spec.schema === undefined && isInferred(snapshot.definition))
  const choosesKey = spec.mode === 'mirror' && (snapshot === undefined || snapshot.files().length === 0)
  if (!infers && !choosesKey) return false

  let schema = snapshot?.schema ?? struct([])
  let problem: MillraceError | undefined
  const keyNames = new Set<string>()
  for (const { records } of cuts) {
    await eachRecord(records, pace, (cursor) => {
      try {
        const key = shaper.keyFields(cursor)
        for (const name in key) keyNames.add(name)
        if (infers) schema = widenSchema(widenSchema(schema, key), shaper.row(cursor))
      } catch (error) {
        // A later record of the same key may keep this one out of a mirror.
        problem ??= shaper.blame(cursor, error, messageOf(error))
      }
    })
  }

  const keyColumns = choosesKey ? [...keyNames] : []
  if (infers) schema = withColumns(schema, [...keyColumns, ...(spec.partitionBy ?? [])])
  const known = snapshot ? keyColumnsOf(snapshot.definition) : [KEY_COLUMN]
  const isNewKey = keyColumns.some((name) => !known.includes(name))
  const properties = isNewKey ? keyColumnsProperty(keyColumns) : {}
  if (snapshot ? schema === snapshot.schema && !isNewKey : problem && schema.fields.length === 0) {
    if (problem) throw problem
    return false
  }
  await target.define(snapshot, schema.fields.length > 0 ? schema : withColumns(schema, [KEY_COLUMN]), properties)
  return true
}

/** Key and partition columns cannot wait for their first value. */
function withColumns(schema: StructType, names: readonly string[]): StructType {
  const missing = [...new Set(names)].filter((name) => fieldIndex(schema, name) < 0)
  return missing.length === 0 ? schema : struct([...schema.fields, ...missing.map((name) => field(name, 'string'))])
}
