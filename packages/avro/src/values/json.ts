import { parse } from 'lossless-json'

const exactNumber = (text: string): number | bigint =>
  /^-?\d{1,30}$/.test(text) && !Number.isSafeInteger(Number(text)) ? BigInt(text) : Number(text)

/** JSON.parse, with a bigint for each whole number that it would round. */
export function parseExactJson(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text)
  return parse(text, null, { parseNumber: exactNumber, onDuplicateKey: ({ newValue }) => newValue })
}
