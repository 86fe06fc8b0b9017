import { preview } from '#core'
import {
  branchName,
  type CollectionType,
  type EnumType,
  isTagged,
  logicalOf,
  type RecordType,
  type Type,
  type UnionType,
} from '../schema/model.ts'
import { defaultValue } from '../values/defaults.ts'
import { under } from '../values/path.ts'
import { type Input, MAX_DEPTH } from './input.ts'
import { branchFor, fieldsByWrittenName, matches } from './matching.ts'

// avsc's reader is not used. It allocates what a count claims, accepts invalid UTF-8, booleans and ints, loses the map
// key `__proto__`, and resolves a long to the double of a union that has both.

export type Read = (input: Input) => unknown

/** Reads what was written as `writer` into values of `reader`. Throws if no value could be. */
export const compileReader = (writer: Type, reader: Type, bare: boolean): Read =>
  new Compiler(bare).compile(writer, reader)

const failing = (error: unknown): Read => {
  const { message } = error as Error
  return () => {
    throw new TypeError(message)
  }
}

class Compiler {
  readonly #bare: boolean
  /** By writer, then reader. A cell is filled last, so that a record can hold itself. */
  readonly #records = new Map<Type, Map<Type, { read: Read }>>()

  constructor(bare: boolean) {
    this.#bare = bare
  }

  compile(writer: Type, reader: Type): Read {
    if (writer.type === 'union') return this.#fromUnion(writer, reader)
    if (reader.type === 'union') return this.#intoUnion(writer, reader)
    if (!matches(writer, reader)) throw mismatch(writer, reader)
    switch (writer.type) {
      case 'record':
        return this.#sharedRecord(writer, reader as RecordType)
      case 'enum':
        return enumReader(writer, reader as EnumType)
      case 'array':
        return arrayReader(this.compile(writer.items, (reader as CollectionType).items))
      case 'map':
        return mapReader(this.compile(writer.items, (reader as CollectionType).items))
      default:
        return withLogical(scalarReader(writer, reader), writer, reader)
    }
  }

  /** A branch that the reader lacks is an error only for values that are in it. */
  #fromUnion(writer: UnionType, reader: Type): Read {
    const branches = writer.branches.map((branch) => {
      try {
        if (writer === reader) return this.#tagged(this.compile(branch, branch), writer, branch)
        return this.compile(branch, reader)
      } catch (error) {
        return failing(error)
      }
    })
    return (input) => {
      const index = input.int()
      const read = branches[index]
      if (read === undefined) throw new RangeError(`the union has no branch ${index}`)
      return read(input)
    }
  }

  #intoUnion(writer: Type, reader: UnionType): Read {
    const branch = branchFor(writer, reader)
    if (branch === undefined) throw mismatch(writer, reader)
    return this.#tagged(this.compile(writer, branch), reader, branch)
  }

  #tagged(read: Read, union: UnionType, branch: Type): Read {
    if (this.#bare || branch.type === 'null' || !isTagged(union)) return read
    const tag = branchName(branch)
    return (input) => ({ [tag]: read(input) })
  }

  #sharedRecord(writer: RecordType, reader: RecordType): Read {
    const cells = this.#records.get(writer) ?? new Map<Type, { read: Read }>()
    this.#records.set(writer, cells)
    const known = cells.get(reader)
    if (known) return (input) => known.read(input)
    const cell: { read: Read } = { read: () => undefined }
    cells.set(reader, cell)
    try {
      cell.read = this.#record(writer, reader)
    } catch (error) {
      cell.read = failing(error)
      throw error
    }
    return cell.read
  }

  #record(writer: RecordType, reader: RecordType): Read {
    const targets = fieldsByWrittenName(writer, reader)
    const steps = writer.fields.map(({ name, type }) => {
      const target = targets.get(name)
      try {
        return {
          name: target?.name ?? name,
          keep: target !== undefined,
          read: this.compile(type, target?.type ?? type),
        }
      } catch (error) {
        throw under(name, error)
      }
    })
    const filled = new Set(targets.values())
    for (const { name, type, default: json } of reader.fields.filter((field) => !filled.has(field))) {
      if (json === undefined) throw under(name, 'the writer lacks this field, and the reader has no default for it')
      steps.push({ name, keep: true, read: () => defaultValue(type, json, this.#bare) })
    }
    return (input) => {
      if (++input.depth > MAX_DEPTH) throw new RangeError(`records are nested more than ${MAX_DEPTH} deep`)
      input.spend(steps.length)
      const record: Record<string, unknown> = {}
      for (const { name, keep, read } of steps) {
        try {
          const value = read(input)
          if (keep) record[name] = value
        } catch (error) {
          throw under(name, error)
        }
      }
      input.depth--
      return record
    }
  }
}

function mismatch(writer: Type, reader: Type): Error {
  const show = (type: Type): string => {
    if (type.type === 'union') return `[${type.branches.map(show).join(', ')}]`
    return type.type === 'fixed' ? `${type.name} of ${type.size} bytes` : branchName(type)
  }
  return new TypeError(`the writer's ${show(writer)} cannot be read as ${show(reader)}`)
}

function scalarReader(writer: Type, reader: Type): Read {
  if (reader.type === 'string') return (input) => input.string()
  if (reader.type === 'bytes') return (input) => Buffer.from(input.take(input.size()))
  if (reader.type === 'fixed') return (input) => Buffer.from(input.take(reader.size))
  if (reader.type === 'null') return () => null
  if (reader.type === 'boolean') return (input) => input.boolean()
  const read = NUMBERS[writer.type as keyof typeof NUMBERS]
  if (writer.type === reader.type) return read
  if (reader.type === 'long') return (input) => BigInt(read(input))
  return reader.type === 'float' ? (input) => Math.fround(Number(read(input))) : (input) => Number(read(input))
}

const NUMBERS = {
  int: (input: Input) => input.int(),
  long: (input: Input) => input.long(),
  float: (input: Input) => input.float(),
  double: (input: Input) => input.double(),
}

/** Where the two differ in scale or unit, the value is converted, or refused: never reinterpreted. */
function withLogical(read: Read, writer: Type, reader: Type): Read {
  const [from, to] = [logicalOf(writer), logicalOf(reader)]
  if (to === undefined) return read
  const same = from === undefined || JSON.stringify(from.attributes) === JSON.stringify(to.attributes)
  const readWritten = scalarReader(writer, writer)
  const readRaw: Read = same ? read : (input) => to.raw(from.present(readWritten(input)))
  return (input) => {
    const value = to.present(readRaw(input))
    // A decimal's scale can make thousands of digits of one byte.
    if (typeof value === 'string') input.spend(value.length >> 5)
    return value
  }
}

function enumReader(writer: EnumType, reader: EnumType): Read {
  const known = new Set(reader.symbols)
  const symbols = writer.symbols.map((symbol) => (known.has(symbol) ? symbol : reader.default))
  return (input) => {
    const index = input.int()
    const symbol = symbols[index]
    if (symbol !== undefined) return symbol
    throw new RangeError(`${reader.name} has no symbol ${preview(writer.symbols[index] ?? index)}`)
  }
}

function arrayReader(readItem: Read): Read {
  return (input) => {
    const items: unknown[] = []
    for (let count = input.block(); count > 0; count = input.block()) {
      while (count-- > 0) items.push(readItem(input))
    }
    return items
  }
}

function mapReader(readItem: Read): Read {
  return (input) => {
    const entries: [string, unknown][] = []
    for (let count = input.block(); count > 0; count = input.block()) {
      while (count-- > 0) entries.push([input.string(), readItem(input)])
    }
    return Object.fromEntries(entries)
  }
}
