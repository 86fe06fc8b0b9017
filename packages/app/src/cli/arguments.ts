import { InvalidArgumentError } from 'commander'

export function wholeNumber(text: string): number {
  if (/^\d+$/.test(text) && Number.isSafeInteger(Number(text))) return Number(text)
  throw new InvalidArgumentError('Expected a whole number of 0 or more.')
}

export function amount(text: string): number {
  if (/^\d{1,12}(\.\d+)?$/.test(text)) return Number(text)
  throw new InvalidArgumentError('Expected a number of 0 or more.')
}

export function byteSize(text: string): number {
  const match = /^([1-9]\d{0,11})\s*(?:([kmg])i?)?b?$/.exec(text.toLowerCase())
  if (match) return Number(match[1]) * 1024 ** ['', 'k', 'm', 'g'].indexOf(match[2] ?? '')
  throw new InvalidArgumentError('Expected a size such as 1048576, 512kb or 128mb.')
}

export function names(text: string): string[] {
  const list = text.split(',').map((name) => name.trim())
  if (!list.includes('')) return list
  throw new InvalidArgumentError('Expected names with commas between them.')
}
