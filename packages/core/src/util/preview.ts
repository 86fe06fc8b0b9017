import { inspect } from 'node:util'

const LIMIT = 120

/** A short, one-line, escaped form of any value, for a message. */
export function preview(value: unknown): string {
  const text =
    typeof value === 'string'
      ? JSON.stringify(value.slice(0, LIMIT))
      : inspect(value, { depth: 0, breakLength: Number.POSITIVE_INFINITY, maxArrayLength: 5 }).split('\n', 1).join()
  return text.length > LIMIT ? `${text.slice(0, LIMIT)}...` : text
}
