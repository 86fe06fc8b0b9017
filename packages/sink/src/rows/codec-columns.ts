import { type AnyTopic, type CodecSchema, isObject, isOtherVersion, keyInsideWindow, type RecordCursor } from '#core'
import type { DataType, StructType } from '#delta'
import { field, isStruct, struct } from '#delta/internal'
import type { RowSpec } from '../options/rows.ts'
import { typeOfAvro } from './avro-types.ts'
import { ignoredOf } from './ignored.ts'
import { WINDOW_COLUMNS } from './window-columns.ts'

export type Shaping = RowSpec & { readonly source: AnyTopic }
type Part = 'key' | 'value'

/** The columns that a codec's description gives one part of a record. */
export interface CodecColumns {
  readonly part: Part
  readonly schema: StructType
  readonly isAvro: boolean
}

export type ColumnsOfRecord = (cursor: RecordCursor) => CodecColumns[]

const BUILT_IN = new Map<string, DataType>([
  ['string', 'string'],
  ['long', 'long'],
  ['bytes', 'binary'],
])

const isWritten = (spec: Shaping, part: Part) => spec[part] !== false && !(part === 'value' && spec.transform)

/** Those that hold for every record. */
export function fixedColumns(spec: Shaping, part: Part): CodecColumns | undefined {
  if (!isWritten(spec, part)) return undefined
  const inner = part === 'key' && spec.key === undefined ? keyInsideWindow(spec.source.key) : undefined
  const columns = columnsFrom(spec, part, (inner ?? spec.source[part]).describe?.())
  if (inner === undefined || columns === undefined) return columns
  const ignored = ignoredOf(spec.ignoreColumns)
  const times = WINDOW_COLUMNS.filter((name) => ignored.get(name) !== true).map((name) => field(name, 'timestamp'))
  return { ...columns, schema: struct([...columns.schema.fields, ...times]) }
}

function columnsFrom(spec: Shaping, part: Part, description: CodecSchema | undefined): CodecColumns | undefined {
  if (description === undefined) return undefined
  const isAvro = description.format === 'avro'
  const ignored = ignoredOf(spec.ignoreColumns)
  const { schema } = description
  // A transform makes its rows of an array's items.
  const ofRows =
    part === 'value' && spec.transform && isObject(schema) && schema.type === 'array' ? schema.items : schema
  const typeOf = (inside: typeof ignored | undefined) =>
    isAvro ? typeOfAvro(ofRows, inside) : BUILT_IN.get(description.format)
  const whole = typeOf(undefined)
  if (whole === undefined) return undefined
  if (spec[part] === undefined && typeof whole === 'object' && whole.type !== 'array') {
    // A map's entries are decoded as an object's fields, so only the records can name those columns.
    const kept = typeOf(ignored) ?? struct([])
    return isStruct(kept) ? { part, schema: kept, isAvro } : undefined
  }
  const name = spec[part] || part
  const inside = ignored.get(name)
  const type = inside === true ? undefined : typeOf(inside)
  return { part, schema: struct(type ? [field(name, type)] : []), isAvro }
}

/** For codecs that decode each record by the Avro schema that it was written with. `undefined` if there are none. */
export function writerColumns(spec: Shaping): ColumnsOfRecord | undefined {
  const parts = (['key', 'value'] as const).filter((part) => {
    const description = spec.source[part].describe?.()
    return isWritten(spec, part) && description?.format === 'avro' && description.schema === undefined
  })
  return parts.length === 0 ? undefined : columnsOfRecord(spec, parts)
}

/** The columns that an Avro value would give, were there no transform. */
export function untransformedColumns(spec: Shaping): ColumnsOfRecord | undefined {
  const isAvro = spec.source.value.describe?.().format === 'avro'
  return spec.transform && isAvro ? columnsOfRecord(spec, ['value']) : undefined
}

function columnsOfRecord(spec: Shaping, parts: readonly Part[]): ColumnsOfRecord {
  const known = { key: new WeakMap<object, CodecColumns | null>(), value: new WeakMap<object, CodecColumns | null>() }
  return (cursor) => {
    const found: CodecColumns[] = []
    for (const part of parts) {
      // A migrated value no longer has the schema that it was written with.
      const bytes = part === 'value' && isOtherVersion(spec.source, cursor) ? null : cursor[part]()
      const description = bytes && spec.source[part].describe?.(bytes)
      if (!description) continue
      const identity = Object(description.schema) === description.schema ? (description.schema as object) : description
      if (!known[part].has(identity)) known[part].set(identity, columnsFrom(spec, part, description) ?? null)
      const columns = known[part].get(identity)
      if (columns) found.push(columns)
    }
    return found
  }
}
