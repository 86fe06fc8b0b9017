import { messageOf, type RecordCursor } from '#core'
import type { StructType } from '#delta'
import { field, fieldIndex, type Snapshot, struct } from '#delta/internal'
import type { SinkParts } from '../mode.ts'
import { type Cut, eachRecord, type Pace } from '../partition.ts'
import { KEY_COLUMN } from '../rows/declared.ts'
import { widenSchema } from '../rows/infer.ts'
import { columnsOf } from '../rows/shaper.ts'
import { addsFields, keyColumnsOf, keyColumnsProperty } from './properties.ts'

/**
 * Creates the table for these records, or changes it as far as the sink may: it adds columns to an inferred schema,
 * and names the key columns of an empty mirror. False when that would change nothing.
 *
 * A type is for ever, so only records that will be written choose one, and only when all of them then fit.
 */
export async function fitTable(
  parts: SinkParts,
  snapshot: Snapshot | undefined,
  cuts: readonly Cut[],
  pace: Pace,
): Promise<boolean> {
  const { spec, host, target, shaper } = parts
  const infers = addsFields(spec, snapshot?.definition)
  const choosesKey = spec.mode === 'mirror' && (snapshot === undefined || snapshot.files().length === 0)
  if (!infers && !choosesKey) return false

  const eachThatCounts = await recordsThatCount(parts, cuts, pace)
  let schema = snapshot?.schema ?? struct([])
  const keyNames = new Set<string>()
  await eachThatCounts((cursor) => {
    try {
      const key = shaper.keyFields(cursor)
      for (const name in key) keyNames.add(name)
      if (infers)
        schema = [key, ...shaper.rows(cursor, snapshot && columnsOf(snapshot.schema))]
          .map((row) => shaper.withoutIgnored(row))
          .reduce(widenSchema, schema)
    } catch (error) {
      throw shaper.blame(cursor, error, messageOf(error))
    }
  })

  const keyColumns = choosesKey ? [...keyNames] : []
  const unseen = (spec.partitionBy ?? []).filter((name) => fieldIndex(schema, name) < 0)
  if (infers) schema = withColumns(schema, [...keyColumns, ...unseen])
  if (schema.fields.length === 0) schema = withColumns(schema, [KEY_COLUMN])
  const known = snapshot ? keyColumnsOf(snapshot.definition) : [KEY_COLUMN]
  const isNewKey = keyColumns.some((name) => !known.includes(name))
  if (schema === snapshot?.schema && !isNewKey) return false

  const properties = isNewKey ? keyColumnsProperty(keyColumns) : {}
  if (schema !== snapshot?.schema) {
    const encode = shaper.rowsFor(target.definitionWith(snapshot, schema, properties))
    await eachThatCounts((cursor) => {
      if (spec.mode === 'append' || cursor.valueLength >= 0) encode(cursor)
    })
  }
  await target.define(snapshot, schema, properties)
  for (const column of unseen) {
    host.runtime.logger.warn(
      { sink: spec.name, column },
      `No record so far has a value for the partition column "${column}", so it is a string. Check its spelling, or declare a schema.`,
    )
  }
  return true
}

/** Gives a way to visit the records that reach the table: in a mirror, only the last of each key. */
async function recordsThatCount({ spec, shaper }: SinkParts, cuts: readonly Cut[], pace: Pace) {
  const lastOffsets = new Map<Cut, ReadonlySet<number>>()
  for (const cut of spec.mode === 'mirror' ? cuts : []) {
    const latest = new Map<string, number>()
    await eachRecord(cut.records, pace, (cursor) => latest.set(shaper.canonicalKey(cursor), cursor.offset))
    lastOffsets.set(cut, new Set(latest.values()))
  }
  return async (visit: (cursor: RecordCursor) => void): Promise<void> => {
    for (const cut of cuts) {
      const offsets = lastOffsets.get(cut)
      await eachRecord(cut.records, pace, (cursor) => {
        if (offsets?.has(cursor.offset) ?? true) visit(cursor)
      })
    }
  }
}

/** Key and partition columns cannot wait for their first value. */
function withColumns(schema: StructType, names: readonly string[]): StructType {
  const missing = [...new Set(names)].filter((name) => fieldIndex(schema, name) < 0)
  return missing.length === 0 ? schema : struct([...schema.fields, ...missing.map((name) => field(name, 'string'))])
}
