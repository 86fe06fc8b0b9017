import { isUtf8 } from 'node:buffer'
import { decodeHeaderEntries, preview } from '#core'
import type { DataType, Row } from '#delta'
import { field, struct } from '#delta/internal'
import type { ComputedPartition, MetadataName, RowOptions } from '../options/rows.ts'
import type { RecordView } from './record-view.ts'

/** A column that the sink fills beside the key and the value. */
export interface AddedColumn {
  readonly name: string
  /** Unknown for what a function gives. */
  readonly type: DataType | undefined
  read(record: RecordView, row: Row): unknown
}

type Filler = Omit<AddedColumn, 'name'>

const METADATA: Record<MetadataName, Filler> = {
  topic: { type: 'string', read: ({ topic }) => topic },
  partition: { type: 'integer', read: ({ partition }) => partition },
  offset: { type: 'long', read: ({ offset }) => offset },
  timestamp: { type: 'timestamp', read: ({ timestamp }) => (timestamp < 0 ? null : new Date(timestamp)) },
  timestampType: { type: 'string', read: ({ timestampType }) => timestampType },
}

/** As Spark's Kafka source has them, which keeps their order and repeated names. */
const ALL_HEADERS: Filler = {
  type: { type: 'array', elementType: struct([field('key', 'string'), field('value', 'binary')]), containsNull: true },
  read: (record) => decodeHeaderEntries(record.headerBytes).map(([key, value]) => ({ key, value })),
}

export function addedColumns({ metadata = {}, headers = {}, partitionBy = [] }: RowOptions): AddedColumn[] {
  return [
    ...Object.entries(metadata).flatMap(([what, name]) => (name ? { name, ...METADATA[what as MetadataName] } : [])),
    ...(typeof headers === 'string' ? [{ name: headers, ...ALL_HEADERS }] : Object.entries(headers).map(headerColumn)),
    ...partitionBy.filter((entry) => typeof entry !== 'string').map(partitionColumn),
  ]
}

function headerColumn([name, header]: [string, string]): AddedColumn {
  const read = ({ headers, schema }: RecordView) => {
    const found = headers[header]
    const bytes = (Buffer.isBuffer(found) ? found : found?.at(-1)) ?? null
    if (bytes === null || schema?.fields.find((each) => each.name === name)?.type === 'binary') return bytes
    if (isUtf8(bytes)) return bytes.toString()
    throw new Error(`its header ${preview(header)} is not UTF-8 text. Declare the column "${name}" as binary`)
  }
  return { name, type: 'string', read }
}

function partitionColumn({ column: name, value }: ComputedPartition): AddedColumn {
  if (typeof value !== 'function') return { name, type: fixedType(value), read: () => value }
  return {
    name,
    type: undefined,
    read: (record, row) =>
      record.hidesTombstone ? null : record.call(`the function for the column "${name}"`, () => value(row, record)),
  }
}

function fixedType(value: unknown): DataType {
  if (value instanceof Date) return 'timestamp'
  if (typeof value === 'bigint' || Number.isSafeInteger(value)) return 'long'
  return typeof value === 'number' ? 'double' : typeof value === 'boolean' ? 'boolean' : 'string'
}
