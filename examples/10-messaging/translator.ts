import { codec, group, stream } from 'millrace'

const WORD = /[\p{L}\p{M}\p{N}]+/gu

/** Keyed by a word's `entryFor`. A tombstone takes the word out of the dictionary. */
export const translations = stream('translations', codec.nullable(codec.string))

/** Keeps the dictionary. */
export const translator = group('translator', { table: codec.string }).on(translations, (ctx, translation) => {
  if (translation === null) ctx.delete()
  else ctx.setValue(translation)
})

export const entryFor = (word: string): string => word.normalize().toLowerCase()

export const isWord = (text: string): boolean => text.match(WORD)?.[0] === text

export function translate(text: string, lookUp: (entry: string) => string | undefined): string {
  return text.replace(WORD, (word) => lookUp(entryFor(word)) ?? word)
}
