import type { Row } from '#delta'
import { isRecord, setOwn } from '#delta/internal'

/** Getters can lead in a circle. */
const MAX_DEPTH = 100

const CLONED = 'structuredClone has rounded one of its numbers. Copy the value with a spread instead'

/** A decoded value with each instance of a class replaced by its fields and getters, and without its methods. */
export function toPlain(value: unknown, depth = 0): unknown {
  if (typeof value !== 'object' || value === null) return value
  if (depth > MAX_DEPTH) throw new Error(`it is nested more than ${MAX_DEPTH} deep, or refers to itself`)
  if (Array.isArray(value)) return value.map((item) => toPlain(item, depth + 1))
  if (value instanceof Map) return new Map([...value].map(([key, item]) => [key, toPlain(item, depth + 1)]))
  const prototype = Object.getPrototypeOf(value)
  if (prototype === Number.prototype) throw new Error(CLONED)
  const text = isRoot(prototype) ? undefined : textOf(value)
  if (text !== undefined || !isRecord(value)) return text ?? value
  const row: Row = {}
  for (const name in value) {
    const item = value[name]
    if (typeof item !== 'function') setOwn(row, name, toPlain(item, depth + 1))
  }
  if (isRoot(prototype)) return row
  for (const name of gettersOf(prototype)) {
    if (!Object.hasOwn(row, name)) setOwn(row, name, toPlain(value[name], depth + 1))
  }
  if (Object.keys(row).length > 0) return row
  const kind = prototype.constructor?.name || 'a class'
  throw new Error(`an instance of ${kind} has no field or getter to write. Have the codec give a plain object`)
}

/** The fields of a decimal, a time or an id from a library are its insides. Its value is the text that it gives JSON. */
function textOf(instance: object): string | undefined {
  if (instance instanceof Date || instance instanceof Number || instance instanceof Uint8Array) return undefined
  const json: unknown = 'toJSON' in instance && typeof instance.toJSON === 'function' ? instance.toJSON() : undefined
  return typeof json === 'string' ? json : undefined
}

/** Not a comparison with `Object.prototype`, because each realm has its own. */
const isRoot = (prototype: object | null): boolean => prototype === null || Object.getPrototypeOf(prototype) === null

const getters = new WeakMap<object, readonly string[]>()

function gettersOf(prototype: object): readonly string[] {
  if (isRoot(prototype)) return []
  let names = getters.get(prototype)
  if (names === undefined) {
    const own = Object.entries(Object.getOwnPropertyDescriptors(prototype)).filter(([, { get }]) => get)
    names = [...own.map(([name]) => name), ...gettersOf(Object.getPrototypeOf(prototype))]
    getters.set(prototype, names)
  }
  return names
}
