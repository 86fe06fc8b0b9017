import { isUtf8 } from 'node:buffer'

/** Refuses invalid UTF-8, which Node would turn into U+FFFD and so merge different keys. */
export function readUtf8(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString(undefined, start, end)
  if (text.includes('\uFFFD') && !isUtf8(bytes.subarray(start, end))) throw new Error('the bytes are not valid UTF-8')
  return text
}
