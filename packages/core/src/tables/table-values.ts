import { shortcutsOf } from '../codecs/shortcuts.ts'
import { ValueFormat } from '../codecs/value-format.ts'
import type { AnyTable, Table } from '../definitions/topic.ts'
import type { Encoded } from '../records/batch-writer.ts'
import type { RecordCursor } from '../records/cursor.ts'
import { FIRST_VERSION, isTagged, tagOf, untag, versionAt } from './stored-value.ts'
import { readVersion } from './versions.ts'

/** A table's values of any version. A packed one is as the store has it, with its tag. */
export class TableValues<V> extends ValueFormat<V> {
  readonly #table: AnyTable
  readonly #version: number
  readonly #tag: string

  constructor(table: Table<V, unknown>) {
    const allText = Object.values(table.oldCodecs).every((codec) => shortcutsOf(codec).text)
    super(table.name, table.value, allText)
    this.#table = table
    this.#version = table.version
    this.#tag = tagOf(table.version)
  }

  override pack(encoded: Encoded): string {
    const packed = super.pack(encoded)
    return this.#version === FIRST_VERSION && !isTagged(packed) ? packed : this.#tag + packed
  }

  override decodePacked(packed: string): V {
    if (this.#version === FIRST_VERSION && !isTagged(packed)) return super.decodePacked(packed)
    if (packed.startsWith(this.#tag)) return super.decodePacked(packed.slice(this.#tag.length))
    return this.decodeStored(Buffer.from(this.unpack(packed)))
  }

  decodeStored(stored: Buffer): V {
    const { version, value } = untag(stored)
    return readVersion(this.#table, version, value) as V
  }

  override read(cursor: RecordCursor): V {
    const version = versionAt(cursor)
    if (version === this.#version) return super.read(cursor)
    return readVersion(this.#table, version, cursor.value() as Buffer) as V
  }
}
