import { messageOf, preview, type RecordCursor } from '#core'
import type { StructField } from '#delta'
import {
  identityOf,
  type Stored,
  type StoredRow,
  struct,
  type TableDefinition,
  typeName,
  valueEncoder,
} from '#delta/internal'
import { type Columns, columnsOf, type RecordShaper } from '../rows/shaper.ts'
import { keyColumnsOf } from '../table/properties.ts'

/** Gives a record and its row the same id, made of the key columns, so that the table alone can rebuild the index. */
export class KeyIds {
  /** The positions of the key columns in the schema. */
  readonly indexes: readonly number[]
  /** Changes whenever ids would. */
  readonly format: string
  readonly #shaper: RecordShaper
  readonly #names: ReadonlySet<string>
  readonly #columns: Columns
  readonly #encode: (fields: unknown) => Stored

  constructor(definition: TableDefinition, shaper: RecordShaper) {
    const { fields } = definition.schema
    this.indexes = keyColumnsOf(definition)
      .map((name) => fields.findIndex((each) => each.name === name))
      .filter((index) => index >= 0)
    const type = struct(this.indexes.map((index) => fields[index] as StructField))
    this.format = typeName(type)
    this.#shaper = shaper
    this.#names = new Set(type.fields.map(({ name }) => name))
    this.#columns = columnsOf(type)
    this.#encode = valueEncoder(type, false, '')
  }

  ofRecord(cursor: RecordCursor): string {
    if (cursor.keyLength < 0) throw this.#shaper.keyless(cursor)
    try {
      const key = this.#shaper.keyFields(cursor, this.#columns)
      for (const name in key) if (!this.#names.has(name)) throw new Error(this.#notInKey(name))
      return identityOf(this.#encode(key))
    } catch (error) {
      throw this.#shaper.blame(cursor, error, messageOf(error))
    }
  }

  ofRow(row: StoredRow): string {
    return identityOf(this.indexes.map((index) => row[index] as Stored))
  }

  #notInKey(name: string): string {
    const known = preview([...this.#names])
    return `the table has no key column "${name}", only ${known}. Declare the key's columns in the schema, and use a new location if the key has changed`
  }
}
