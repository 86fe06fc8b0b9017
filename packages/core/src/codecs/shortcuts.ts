import type { Codec, KeyText } from './codec.ts'

/** What the built-in codecs can do beyond the public interface. */
export interface Shortcuts<T> {
  /** Goes straight between values and the text whose UTF-8 is the encoding, which saves a Buffer per record. */
  readonly text?: { encode(value: T): string; decode(text: string): T }
  /** The encoding of a key, where it must be stricter than that of a value. */
  readonly encodeKey?: (key: T) => string
  /** A stored form of a key that sorts as the keys do, where its text does not. */
  readonly sortable?: KeyText<T>
  /** The key is its own text and its own encoding. */
  readonly plainString?: boolean
}

// Kept beside the codecs, not on them: a codec made by spreading ours must not inherit a way round its own methods.
const registry = new WeakMap<object, unknown>()

export function withShortcuts<T>(codec: Codec<T>, shortcuts: Shortcuts<T>): Codec<T> {
  registry.set(codec, shortcuts)
  return Object.freeze(codec)
}

export function shortcutsOf<T>(codec: Codec<T>): Shortcuts<T> {
  return (registry.get(codec) as Shortcuts<T> | undefined) ?? {}
}
