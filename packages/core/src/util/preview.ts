import { inspect } from 'node:util'

const LIMIT = 120
const DEFINITIONS: unknown[] = ['stream', 'table', 'group', 'sink']

/** Definitions are frozen, which users' data of the same shape seldom is. */
function isDefinition(value: unknown): value is { kind: string; name: string } {
  if (typeof value !== 'object' || value === null || !Object.isFrozen(value)) return false
  return 'kind' in value && DEFINITIONS.includes(value.kind) && 'name' in value && typeof value.name === 'string'
}

/** A short, one-line, escaped form of any value, for a message. */
export function preview(value: unknown): string {
  if (isDefinition(value)) return `the ${value.kind} ${preview(value.name)}`
  const text =
    typeof value === 'string'
      ? JSON.stringify(value.slice(0, LIMIT))
      : inspect(value, { depth: 0, breakLength: Number.POSITIVE_INFINITY, maxArrayLength: 5 }).split('\n', 1).join()
  return text.length > LIMIT ? `${text.slice(0, LIMIT)}...` : text
}
