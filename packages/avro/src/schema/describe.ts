import type { CodecSchema } from '#core'
import { logicalOf, type Type } from './model.ts'

// Names let a short schema stand for a tree of any size.
const MAX_TYPES = 100_000

const described = new WeakMap<Type, CodecSchema>()
const NO_SCHEMA: CodecSchema = Object.freeze({ format: 'avro', schema: undefined })

/** The schema for a sink: a named type is written out at each use, except inside itself. One object for each type. */
export function describeType(type: Type | undefined): CodecSchema {
  if (type === undefined) return NO_SCHEMA
  let description = described.get(type)
  if (description === undefined) {
    description = { format: 'avro', schema: expand(type, [], { left: MAX_TYPES }) }
    described.set(type, description)
  }
  return description
}

function expand(type: Type, within: readonly Type[], budget: { left: number }): unknown {
  if (--budget.left < 0) throw new RangeError(`the schema expands to more than ${MAX_TYPES} types`)
  const logical = logicalOf(type)?.attributes
  switch (type.type) {
    case 'record': {
      if (within.includes(type)) return type.name
      const inside = [...within, type]
      const fields = type.fields.map((field) => ({
        name: field.name,
        type: expand(field.type, inside, budget),
        ...(field.default === undefined ? {} : { default: field.default }),
      }))
      return { type: 'record', name: type.name, fields }
    }
    case 'enum':
      return { type: 'enum', name: type.name, symbols: type.symbols }
    case 'fixed':
      return { type: 'fixed', name: type.name, size: type.size, ...logical }
    case 'array':
      return { type: 'array', items: expand(type.items, within, budget) }
    case 'map':
      return { type: 'map', values: expand(type.items, within, budget) }
    case 'union':
      return type.branches.map((branch) => expand(branch, within, budget))
    default:
      return logical ? { type: type.type, ...logical } : type.type
  }
}
