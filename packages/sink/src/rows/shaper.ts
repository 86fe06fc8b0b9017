import { isDeepStrictEqual } from 'node:util'
import {
  type Codec,
  KeyFormat,
  type Logger,
  MillraceError,
  messageOf,
  preview,
  type RecordCursor,
  recordError,
  ValueFormat,
} from '#core'
import type { Row, StructType } from '#delta'
import { getOwn, isRecord, RowEncoder, type StoredRow, setOwn, type TableDefinition } from '#delta/internal'
import type { SinkSpec } from '../options/spec.ts'
import { isInferred } from '../table/properties.ts'
import { KEY_COLUMN, VALUE_COLUMN } from './declared.ts'
import { hasDecimals, hasLongNumber, withExactNumbers } from './exact-numbers.ts'
import { isBlank } from './infer.ts'
import { toPlain } from './plain.ts'
import { unknownFieldSearch } from './unknown-fields.ts'

export type EncodeRecord = (cursor: RecordCursor) => StoredRow

/** The columns that a record is read for, which decide how exactly its numbers are needed. */
export interface Columns {
  readonly schema: StructType
  readonly hasDecimals: boolean
}

export const columnsOf = (schema: StructType): Columns => ({ schema, hasDecimals: hasDecimals(schema) })

const NO_FIELDS: Row = Object.freeze({})
const isJson = (codec: Codec<unknown>): boolean => codec.describe?.().format === 'json'
/** Only JSON without a validator is sure to give no instance of a class. */
const isPlain = (codec: Codec<unknown>): boolean => isJson(codec) && codec.describe?.().schema === undefined

/** Turns records into rows. `blame` makes an error name the record. */
export class RecordShaper {
  readonly #spec: SinkSpec
  readonly #logger: Logger
  readonly #keys: KeyFormat<unknown>
  readonly #values: ValueFormat<unknown>
  readonly #json: { readonly key: boolean; readonly value: boolean }
  readonly #plain: { readonly key: boolean; readonly value: boolean }
  readonly #encoders = new WeakMap<TableDefinition, EncodeRecord>()
  readonly #warnedOf = new Set<string>()

  constructor(spec: SinkSpec, logger: Logger) {
    const { name, key, value } = spec.source
    this.#spec = spec
    this.#logger = logger
    this.#keys = new KeyFormat(name, key)
    this.#values = new ValueFormat(name, value)
    this.#json = { key: isJson(key), value: isJson(value) }
    this.#plain = { key: isPlain(key), value: isPlain(value) }
  }

  /** An object key's fields, or any other key as `key`. */
  keyFields(cursor: RecordCursor, columns?: Columns): Row {
    const { bytes, keyStart, keyLength } = cursor
    if (keyLength < 0) return NO_FIELDS
    let key: unknown
    try {
      key = this.#keys.read(cursor)
    } catch (cause) {
      throw this.#undecodable(cursor, 'key', cause)
    }
    if (!this.#plain.key) key = toPlain(key)
    if (columns && this.#json.key) key = exact(key, bytes, keyStart, keyLength, columns, KEY_COLUMN)
    return isRecord(key) ? key : { [KEY_COLUMN]: key }
  }

  /** The same for all records of one key, whatever the table's columns. */
  canonicalKey(cursor: RecordCursor): string {
    if (cursor.keyLength < 0) throw this.keyless(cursor)
    try {
      return this.#keys.idOfRead(this.#keys.read(cursor))
    } catch (cause) {
      throw this.#undecodable(cursor, 'key', cause)
    }
  }

  /** The key's fields beside the value's. A tombstone has only the key's. */
  row(cursor: RecordCursor, columns?: Columns): Row {
    const key = this.keyFields(cursor, columns)
    const value = this.#valueFields(cursor, columns)
    // Not a spread: on Node 20, adding a field to the copy that it makes costs more than parsing the JSON.
    const row: Row = {}
    for (const name in value) setOwn(row, name, value[name])
    for (const name in key) {
      const other = getOwn(value, name)
      if (other !== undefined && other !== key[name] && !isDeepStrictEqual(other, key[name])) {
        const problem = `the key gives column "${name}" ${preview(key[name])}, and the value gives it ${preview(other)}. Rename the value's field`
        throw this.blame(cursor, undefined, problem)
      }
      setOwn(row, name, key[name])
    }
    return row
  }

  encoderFor(definition: TableDefinition): EncodeRecord {
    const encode = this.#encoders.get(definition) ?? this.#newEncoder(definition)
    this.#encoders.set(definition, encode)
    return encode
  }

  /** An error that names the record. One that already does is given back. */
  blame(cursor: RecordCursor, cause: unknown, problem: string): MillraceError {
    if (cause instanceof MillraceError && cause.place.offset !== undefined) return cause
    const where = `it cannot be written to ${this.#spec.location}`
    return recordError('SINK_FAILED', `${where}: ${problem}`, cursor, this.#keys, { group: this.#spec.name, cause })
  }

  keyless(cursor: RecordCursor): MillraceError {
    const problem = "a mirror needs a key in every record. Use mode: 'append' for this topic"
    return recordError('NULL_KEY', problem, cursor, this.#keys, { group: this.#spec.name })
  }

  #valueFields(cursor: RecordCursor, columns: Columns | undefined): Row {
    const { bytes, valueStart, valueLength } = cursor
    if (valueLength < 0) return NO_FIELDS
    let value: unknown
    try {
      value = this.#values.read(cursor)
    } catch (cause) {
      throw this.#undecodable(cursor, 'value', cause)
    }
    if (!this.#plain.value) value = toPlain(value)
    if (columns && this.#json.value) value = exact(value, bytes, valueStart, valueLength, columns, VALUE_COLUMN)
    return isRecord(value) ? value : { [VALUE_COLUMN]: value }
  }

  #newEncoder(definition: TableDefinition): EncodeRecord {
    const columns = columnsOf(definition.schema)
    const encoder = new RowEncoder(definition, { ignoreUnknown: true })
    const infers = this.#spec.schema === undefined && isInferred(definition)
    const search = unknownFieldSearch(definition.schema, (path, value) => {
      if (infers && isBlank(value)) return this.#warnOfBlank(path)
      throw new Error(`the table has no column "${path}" for ${preview(value)}. Add it to the sink's schema option`)
    })
    return (cursor) => {
      try {
        const row = this.row(cursor, columns)
        search?.(row)
        return encoder.encode(row)
      } catch (error) {
        throw this.blame(cursor, error, messageOf(error))
      }
    }
  }

  #warnOfBlank(column: string): void {
    if (this.#warnedOf.has(column) || this.#warnedOf.size >= 100) return
    this.#warnedOf.add(column)
    this.#logger.warn(
      { sink: this.#spec.name, column },
      'An empty array or object has no type to infer, so it is written as null until the field has content. Declare a schema to keep it.',
    )
  }

  #undecodable(cursor: RecordCursor, part: 'key' | 'value', cause: unknown): MillraceError {
    const problem = `the ${part} cannot be decoded: ${messageOf(cause)}`
    return recordError('DECODE_FAILED', problem, cursor, this.#keys, { group: this.#spec.name, cause })
  }
}

function exact(value: unknown, bytes: Buffer, start: number, length: number, columns: Columns, name: string): unknown {
  if (!hasLongNumber(bytes, start, start + length, columns.hasDecimals)) return value
  const type = isRecord(value) ? columns.schema : columns.schema.fields.find((each) => each.name === name)?.type
  return type === undefined ? value : withExactNumbers(value, bytes.toString('utf8', start, start + length), type)
}
