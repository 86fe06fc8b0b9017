import { createHash } from 'node:crypto'
import { basename, resolve } from 'node:path'
import {
  type AnyTopic,
  anObject,
  checkName,
  checkOptions,
  isTopic,
  listOf,
  MillraceError,
  messageOf,
  milliseconds,
  oneOf,
  preview,
  someText,
  wholeNumber,
} from '#core'
import type { SchemaDeclaration, StorageOptions, StructType } from '#delta'
import { declareSchema, redefine } from '#delta/internal'
import { withKeyColumn } from './rows/declared.ts'

export interface DeltaSinkOptions {
  /** A folder, or a `file://` or `s3://` URL. The table is created if it is missing. */
  readonly location: string
  /** The consumer group, and the prefix of the `txn` actions. The default is made of the topic and the location. */
  readonly name?: string
  /** `append` writes a row for each record, and `mirror` keeps one for each key. A table's default is `mirror`. */
  readonly mode?: 'append' | 'mirror'
  /** Such as `{ city: 'string', departures: 'long' }`. The default is the existing table's, else it is inferred. */
  readonly schema?: SchemaDeclaration
  /** The columns to partition a new table by. */
  readonly partitionBy?: readonly string[]
  /** For S3: an `S3Client`, or the configuration for one. */
  readonly storage?: StorageOptions
  /** The longest that a record waits for its commit to begin. Default 10 s. */
  readonly flushIntervalMs?: number
  /** A commit begins when this many records wait. Default 500,000. */
  readonly flushRows?: number
  /** A commit begins when this many bytes of records wait. Default 64 MiB. */
  readonly flushBytes?: number
}

/** The options, checked and with their defaults. */
export interface SinkSpec extends Required<Omit<DeltaSinkOptions, 'schema' | 'partitionBy' | 'storage'>> {
  readonly source: AnyTopic
  readonly hasDefaultName: boolean
  readonly schema: StructType | undefined
  readonly partitionBy: readonly string[] | undefined
  readonly storage: StorageOptions | undefined
}

const MIB = 1024 * 1024
const MAX_NAME_LENGTH = 200

const rules = {
  location: someText,
  name: someText,
  mode: oneOf('append', 'mirror'),
  schema: anObject,
  partitionBy: listOf('column names', (name) => typeof name === 'string'),
  storage: anObject,
  flushIntervalMs: milliseconds(0),
  // A mirror keeps a flush's keys in a Map, which holds at most 2^24.
  flushRows: wholeNumber(1, 10_000_000),
  flushBytes: wholeNumber(1, 4096 * MIB),
}

export function specOf(source: AnyTopic, options: DeltaSinkOptions): SinkSpec {
  if (!isTopic(source)) {
    const message = `deltaSink takes a stream or a table, such as a group's .table, but got ${preview(source)}.`
    throw new MillraceError('INVALID_DEFINITION', message)
  }
  const where = `deltaSink of ${source.name}`
  checkOptions(where, options, rules, 'INVALID_DEFINITION')
  const { location, partitionBy } = options
  if (location === undefined) {
    throw new MillraceError('INVALID_DEFINITION', `${where}: give a location, which is a folder or an s3:// URL.`)
  }
  const name = options.name ?? defaultName(source.name, location)
  checkName('sink', name, MAX_NAME_LENGTH)
  let schema: StructType | undefined
  try {
    schema = options.schema && withKeyColumn(declareSchema(options.schema), source)
    // Finds what creating the table would, before anything runs.
    if (schema) redefine(undefined, { schema, partitionColumns: partitionBy }, location)
  } catch (cause) {
    throw new MillraceError('INVALID_DEFINITION', `${where}: ${messageOf(cause)}`, { cause })
  }
  return {
    source,
    location,
    name,
    hasDefaultName: options.name === undefined,
    mode: options.mode ?? (source.kind === 'table' ? 'mirror' : 'append'),
    schema,
    partitionBy: partitionBy && [...partitionBy],
    storage: options.storage,
    flushIntervalMs: options.flushIntervalMs ?? 10_000,
    flushRows: options.flushRows ?? 500_000,
    flushBytes: options.flushBytes ?? 64 * MIB,
  }
}

/**
 * Sinks of one name share a topic's partitions, so two locations need two names. Of a folder only the last part counts,
 * because the rest differs between machines and changes when the data folder moves.
 */
function defaultName(topic: string, location: string): string {
  const place = /^s3[an]?:\/\/(.*?)\/*$/i.exec(location)?.[1] ?? basename(resolve(location))
  const name = `delta-${topic}-${place.replaceAll('/', '.')}`
  if (/^[\w.-]+$/.test(name) && name.length <= MAX_NAME_LENGTH) return name
  const hash = createHash('sha256').update(name).digest('hex').slice(0, 8)
  return `${name.replace(/[^\w.-]/g, '_').slice(0, MAX_NAME_LENGTH - 9)}-${hash}`
}
