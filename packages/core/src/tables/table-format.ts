import { KeyFormat } from '../codecs/key-format.ts'
import { ValueFormat } from '../codecs/value-format.ts'
import type { Table } from '../definitions/topic.ts'
import { MillraceError, messageOf } from '../errors.ts'
import { preview } from '../util/preview.ts'

/** A table's codecs, for reading stored entries. */
export class TableFormat<V = unknown, K = unknown> {
  readonly topic: string
  readonly keys: KeyFormat<K>
  readonly values: ValueFormat<V>

  constructor({ name, key, value }: Table<V, K>) {
    this.topic = name
    this.keys = new KeyFormat(name, key)
    this.values = new ValueFormat(name, value)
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
      return this.values.codec.decode(bytes)
    } catch (cause) {
      throw this.#undecodable(id, cause)
    }
  }

  #undecodable(id: string, cause: unknown): MillraceError {
    const key = this.keys.text.format(this.keys.keyOf(id))
    return new MillraceError(
      'DECODE_FAILED',
      `The value of key ${preview(key)} in table ${this.topic} cannot be decoded: ${messageOf(cause)}. Check the table's codec.`,
      { topic: this.topic, key, cause },
    )
  }
}
