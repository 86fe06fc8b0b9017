import { MillraceError } from '../errors.ts'
import { preview } from '../util/preview.ts'
import { type Codec, isCodec } from './codec.ts'
import { shortcutsOf, withShortcuts } from './shortcuts.ts'

/** Reads a tombstone as `null`, and writes `null` as a tombstone. As a key codec, it allows records without a key. */
export function nullable<T>(inner: Codec<T>): Codec<T | null> {
  if (!isCodec(inner)) {
    throw new MillraceError('INVALID_DEFINITION', `codec.nullable takes a codec, but got ${preview(inner)}.`)
  }
  const outer: Codec<T> = {
    nullable: true,
    encode: (value) => (value === null ? null : inner.encode(value)),
    decode: (bytes) => inner.decode(bytes),
    keyText: inner.keyText,
    needs: inner.needs?.bind(inner),
    prepare: inner.prepare?.bind(inner),
    describe: inner.describe?.bind(inner),
  }
  // Null never reaches a shortcut or `keyText`: the key and value formats deal with it first.
  return withShortcuts(outer, shortcutsOf(inner))
}
