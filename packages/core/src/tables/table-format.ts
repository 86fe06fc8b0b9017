import { KeyFormat } from '../codecs/key-format.ts'
import { nullable } from '../codecs/nullable.ts'
import { ValueFormat } from '../codecs/value-format.ts'
import type { AnyTopic, Table } from '../definitions/topic.ts'
import { MillraceError, messageOf } from '../errors.ts'
import { preview } from '../util/preview.ts'
import { TableValues } from './table-values.ts'
import { isVersionFault } from './versions.ts'

/** The values of a group's input. Those of a table are migrated, and null for a delete. */
export function inputFormat(input: AnyTopic): ValueFormat<unknown> {
  if (input.kind === 'stream') return new ValueFormat(input.name, input.value)
  return new TableValues({ ...input, value: nullable(input.value) })
}

/** A table's codecs, for reading stored entries. */
export class TableFormat<V = unknown, K = unknown> {
  readonly topic: string
  readonly keys: KeyFormat<K>
  readonly values: TableValues<V>

  constructor(table: Table<V, K>) {
    this.topic = table.name
    this.keys = new KeyFormat(table.name, table.key)
    this.values = new TableValues(table)
  }

  fromPacked(id: string, packed: string | undefined): V | undefined {
    try {
      return packed === undefined ? undefined : this.values.decodePacked(packed)
    } catch (cause) {
      throw this.#undecodable(id, cause)
    }
  }

  fromBytes(id: string, bytes: Buffer): V {
    try {
      return this.values.decodeStored(bytes)
    } catch (cause) {
      throw this.#undecodable(id, cause)
    }
  }

  #undecodable(id: string, cause: unknown): MillraceError {
    const key = this.keys.text.format(this.keys.keyOf(id))
    const place = { topic: this.topic, key }
    const entry = `The value of key ${preview(key)} in table ${this.topic}`
    if (isVersionFault(cause)) {
      return new MillraceError(cause.code, `${entry} cannot be read: ${cause.message}.`, {
        ...place,
        cause: cause.cause,
      })
    }
    const problem = `${entry} cannot be decoded: ${messageOf(cause)}. Check the table's codec.`
    return new MillraceError('DECODE_FAILED', problem, { ...place, cause })
  }
}
