import avsc from 'avsc'
import { asBuffer, preview } from '#core'
import { canonicalForm } from '../schema/canonical.ts'
import { branchName, isTagged, logicalOf, type RecordType, type Type, type UnionType } from '../schema/model.ts'
import { defaultValue } from '../values/defaults.ts'
import { under } from '../values/path.ts'
import { MAX_DEPTH } from './input.ts'

export type Write = (value: unknown) => Buffer

// avsc's own long is a double, which corrupts large values.
const exactLong = avsc.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer(value: bigint) {
    const bytes = Buffer.allocUnsafe(8)
    bytes.writeBigInt64LE(value)
    return bytes
  },
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint',
  compare: (a: bigint, b: bigint) => Number(a > b) - Number(a < b),
})

/** Throws if the schema has a name that the specification does not allow. */
export function compileWriter(type: Type): Write {
  const target = avsc.Type.forSchema(canonicalForm(type) as avsc.Schema, {
    wrapUnions: true,
    registry: { long: exactLong },
  })
  return (value) => target.toBuffer(lower(type, value, 0))
}

const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === '[object Object]'

function refuse(expected: string, value: unknown): never {
  throw new TypeError(`expected ${expected}, got ${preview(value)}`)
}

/** Checks a user's value, and gives it in the form that avsc writes: no logical types, and every union tagged. */
function lower(type: Type, given: unknown, depth: number): unknown {
  const logical = logicalOf(type)
  const value = logical ? logical.raw(given) : given
  switch (type.type) {
    case 'null':
      return value === null || value === undefined ? null : refuse('null', value)
    case 'boolean':
      return typeof value === 'boolean' ? value : refuse('true or false', value)
    case 'int':
      return typeof value === 'number' && (value | 0) === value ? value : refuse('a whole number of 32 bits', given)
    case 'long':
      if (Number.isSafeInteger(value)) return BigInt(value as number)
      if (typeof value === 'bigint' && BigInt.asIntN(64, value) === value) return value
      return refuse(
        logical ? 'a time that fits in 64 bits' : 'a bigint of 64 bits, or a whole number below 2^53',
        given,
      )
    case 'float':
      if (typeof value === 'number' && Number.isFinite(value) === Number.isFinite(Math.fround(value))) return value
      return refuse('a number in the range of a float', value)
    case 'double':
      return typeof value === 'number' ? value : refuse('a number', value)
    case 'string':
      return checkedString(value)
    case 'bytes':
      return value instanceof Uint8Array ? asBuffer(value) : refuse('a Buffer', value)
    case 'fixed':
      if (value instanceof Uint8Array && value.length === type.size) return asBuffer(value)
      return refuse(`a Buffer of ${type.size} bytes`, value)
    case 'enum':
      return type.symbols.includes(value as string) ? value : refuse(`one of ${preview(type.symbols)}`, value)
    case 'array':
      if (!Array.isArray(value)) return refuse('an array', value)
      return Array.from(value, (item, index) => lowerAt(index, type.items, item, depth))
    case 'map': {
      if (!isPlainObject(value)) return refuse('an object', value)
      // Sorted, so that equal keys have equal bytes.
      const keys = Object.keys(value).sort()
      return Object.fromEntries(keys.map((key) => [checkedString(key), lowerAt(key, type.items, value[key], depth)]))
    }
    case 'record':
      return lowerRecord(type, value, depth + 1)
    case 'union':
      return lowerUnion(type, value, depth)
  }
}

function lowerAt(step: string | number, type: Type, value: unknown, depth: number): unknown {
  try {
    return lower(type, value, depth)
  } catch (error) {
    throw under(step, error)
  }
}

function checkedString(value: unknown): string {
  if (typeof value !== 'string') return refuse('a string', value)
  return value.isWellFormed() ? value : refuse('a string without a lone surrogate', value)
}

function lowerRecord(type: RecordType, value: unknown, depth: number): unknown {
  if (depth > MAX_DEPTH) throw new RangeError(`records are nested more than ${MAX_DEPTH} deep`)
  if (!isPlainObject(value)) return refuse(`an object for ${type.name}`, value)
  const record: Record<string, unknown> = {}
  for (const field of type.fields) {
    const { name } = field
    const given = name in Object.prototype && !Object.hasOwn(value, name) ? undefined : value[name]
    const item = given === undefined && field.default !== undefined ? defaultValue(field.type, field.default) : given
    record[name] = lowerAt(name, field.type, item, depth)
  }
  for (const name of Object.keys(value)) {
    if (!Object.hasOwn(record, name) && value[name] !== undefined) throw under(name, `${type.name} has no such field`)
  }
  return record
}

function lowerUnion(type: UnionType, value: unknown, depth: number): unknown {
  const { branches } = type
  if ((value === null || value === undefined) && branches.some((branch) => branch.type === 'null')) return null
  const others = branches.filter((branch) => branch.type !== 'null')
  if (!isTagged(type)) {
    return others[0] ? { [branchName(others[0])]: lower(others[0], value, depth) } : refuse('null', value)
  }
  const [entry, extra] = isPlainObject(value) ? Object.entries(value) : []
  const branch = extra ? undefined : others.find((each) => branchName(each) === entry?.[0])
  if (entry && branch) return { [entry[0]]: lowerAt(entry[0], branch, entry[1], depth) }
  return refuse(`an object with one of the properties ${preview(others.map(branchName))}`, value)
}
