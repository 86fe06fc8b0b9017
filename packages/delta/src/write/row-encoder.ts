import { isUtf8 } from 'node:buffer'
import { DeltaError } from '../errors.ts'
import type { TableDefinition } from '../log/definition.ts'
import { supports } from '../log/protocol.ts'
import { allFields, childTypes, containsType, type DataType, isStruct, type StructField } from '../schema/types.ts'
import { type Encode, type EncodeOptions, show, valueEncoder } from '../values/encode.ts'
import type { Row, StoredRow } from '../values/stored.ts'

const encoders = new WeakMap<TableDefinition, RowEncoder>()

function cannotStoreVoid(type: DataType): boolean {
  if (!isStruct(type)) return childTypes(type).some((child) => containsType(child, 'void'))
  return type.fields.every((each) => each.type === 'void') || childTypes(type).some(cannotStoreVoid)
}

function requireWritableColumns({ schema, protocol }: TableDefinition): void {
  const refuse = (reason: string) => {
    throw new DeltaError('UNSUPPORTED', `Cannot write rows to this table: ${reason}.`)
  }
  for (const { name, type, metadata } of allFields(schema)) {
    if (containsType(type, 'variant')) refuse(`column "${name}" needs the table feature variantType`)
    if ('delta.identity.start' in metadata && supports(protocol, 'identityColumns')) {
      refuse(`column "${name}" needs the table feature identityColumns`)
    }
  }
  if (cannotStoreVoid(schema)) refuse('it has an empty struct, or a void type that Parquet cannot leave out')
}

/** Checks rows against a table's columns and gives them in stored form. It keeps no state between rows. */
export class RowEncoder {
  readonly #encode: Encode
  readonly #partitionColumns: { index: number; column: StructField }[]

  constructor(definition: TableDefinition, options: EncodeOptions = {}) {
    requireWritableColumns(definition)
    const { schema, partitionIndexes } = definition
    this.#encode = valueEncoder(schema, false, '', options)
    this.#partitionColumns = partitionIndexes.map((index) => ({ index, column: schema.fields[index] as StructField }))
  }

  /** The encoder with default options, made once for each definition. */
  static of(definition: TableDefinition): RowEncoder {
    const encoder = encoders.get(definition) ?? new RowEncoder(definition)
    encoders.set(definition, encoder)
    return encoder
  }

  /** Throws INVALID_ROW, naming the column and the value. */
  encode(row: Row): StoredRow {
    const stored = this.#encode(row) as StoredRow
    this.#checkPartition(stored)
    return stored
  }

  #checkPartition(row: StoredRow): void {
    for (const { index, column } of this.#partitionColumns) {
      const value = row[index]
      const bytes = value instanceof Uint8Array
      if (bytes && !isUtf8(value)) {
        throw new DeltaError(
          'INVALID_ROW',
          `Partition column "${column.name}" cannot hold ${show(value)}: the log takes only UTF-8.`,
        )
      }
      if (value !== '' && !(bytes && value.length === 0)) continue
      if (!column.nullable) {
        throw new DeltaError(
          'INVALID_ROW',
          `Partition column "${column.name}" is NOT NULL, and Delta stores '' as null.`,
        )
      }
      row[index] = null
    }
  }
}
