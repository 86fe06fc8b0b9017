/** Strings in statistics are cut to this many code points. */
const PREFIX_LENGTH = 64

function prefixOf(text: string): string[] {
  return [...text.slice(0, PREFIX_LENGTH * 2)].slice(0, PREFIX_LENGTH)
}

export function lowerBound(text: string): string {
  return text.length <= PREFIX_LENGTH ? text : prefixOf(text).join('')
}

/** A short string that is not below `text`: its prefix, with the last code point raised. */
export function upperBound(text: string): string {
  if (lowerBound(text) === text) return text
  const prefix = prefixOf(text)
  for (let last = prefix.pop(); last !== undefined; last = prefix.pop()) {
    const point = last.codePointAt(0) ?? 0
    if (point < 0x10ffff) return prefix.join('') + String.fromCodePoint(point === 0xd7ff ? 0xe000 : point + 1)
  }
  return text
}
