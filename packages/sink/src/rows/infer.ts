import { preview } from '#core'
import type { DataType, Row, StructField, StructType } from '#delta'
import { childTypes, fieldIndex, isRecord, struct } from '#delta/internal'
import {
  checkColumnName,
  countColumns,
  MAX_COLUMNS,
  MAX_DEPTH,
  MAX_INFERRED_BY_ONE_RECORD,
  tooDeep,
  tooManyAtOnce,
  tooManyInAll,
} from './limits.ts'
import { NumberTally, type Numeric } from './number-tally.ts'
import { inferredField } from './unrounded.ts'

type Kind = 'number' | 'string' | 'boolean' | 'binary' | 'timestamp' | 'array' | 'map' | 'struct'

/** A place in the rows, with what records have held there. */
class Place {
  /** One for each record, so that a long array does not outvote the rest. */
  readonly votes = new Map<Kind, number>()
  readonly fields = new Map<string, Place>()
  readonly numbers = new NumberTally()
  items: Place | undefined
  keys: Place | undefined
  /** The last record that was here. */
  record = 0
}

/** Whether a value gives no type away: null, or arrays and objects with nothing else in them. */
export function isBlank(value: unknown, depth = 0): boolean {
  if (value === null || value === undefined) return true
  if (value instanceof Map) return value.size === 0
  const items = Array.isArray(value) ? value : isRecord(value) ? Object.values(value) : undefined
  return depth < MAX_DEPTH && items?.every((item) => isBlank(item, depth + 1)) === true
}

/** Chooses columns for the fields that a schema lacks. Where records disagree on a field, most of them decide. */
export class Inference {
  readonly #root = new Place()
  readonly #isMapped: boolean
  #columns = 0
  #record = 0
  // What the current record would add, kept apart until all of it is known to be within the limits.
  #votes: [Place, Kind][] = []
  #numbers: [Place, Numeric][] = []
  #made: [Place, string][] = []
  #unknown = 0

  constructor(isMapped: boolean) {
    this.#isMapped = isMapped
  }

  /** Takes all the rows of one record, or throws and takes nothing. */
  add(schema: StructType, rows: readonly Row[], isFromJson?: (value: bigint) => boolean): void {
    this.#record++
    this.#votes = []
    this.#numbers = []
    this.#made = []
    this.#unknown = 0
    try {
      for (const row of rows) this.#visitFields(this.#root, schema, row, 0)
      const total = this.#columns + this.#made.length
      if (this.#made.length > 0 && countColumns(schema) + total > MAX_COLUMNS) throw tooManyInAll()
    } catch (error) {
      for (const [parent, name] of this.#made) parent.fields.delete(name)
      throw error
    }
    this.#columns += this.#made.length
    for (const [{ votes }, kind] of this.#votes) votes.set(kind, (votes.get(kind) ?? 0) + 1)
    for (const [{ numbers }, value] of this.#numbers) {
      numbers.add(value, typeof value === 'bigint' && isFromJson?.(value) === true)
    }
  }

  /** The schema with the new columns, or the same object. */
  widen(schema: StructType): StructType {
    return widenStruct(schema, this.#root)
  }

  /** A type never changes once chosen. A value that does not fit it is left for the row's encoder to refuse. */
  #visit(place: Place, known: DataType | undefined, value: unknown, depth: number): void {
    if (typeof known === 'string' || value === null || value === undefined) return
    if (depth > MAX_DEPTH) throw tooDeep()
    const kind = kindOf(value)
    if (known === undefined && place.record !== this.#record) this.#votes.push([place, kind])
    place.record = this.#record
    const expected = known?.type ?? kind
    if (expected === 'number') this.#numbers.push([place, value as Numeric])
    else if (expected === 'struct' && kind === 'struct') {
      this.#visitFields(place, known as StructType | undefined, value as Row, depth + 1)
    } else if (expected === 'array' ? kind === 'array' : expected === 'map' && (kind === 'map' || kind === 'struct')) {
      place.items ??= new Place()
      const inner = known && childTypes(known).at(-1)
      const items = value instanceof Map ? value.values() : Object.values(value)
      for (const item of items) this.#visit(place.items, inner, item, depth + 1)
      if (known || !(value instanceof Map)) return
      place.keys ??= new Place()
      for (const key of value.keys()) this.#visit(place.keys, undefined, key, depth + 1)
    }
  }

  #visitFields(parent: Place, known: StructType | undefined, row: Row, depth: number): void {
    const types = known && typesOf(known)
    for (const name in row) {
      const type = types?.get(name)
      if (typeof type === 'string' || (type === undefined && isBlank(row[name]))) continue
      let place = parent.fields.get(name)
      if (place === undefined) {
        if (type === undefined) this.#checkName(name, known)
        place = new Place()
        parent.fields.set(name, place)
        if (type === undefined) this.#made.push([parent, name])
      }
      if (type === undefined && place.record !== this.#record && ++this.#unknown > MAX_INFERRED_BY_ONE_RECORD) {
        throw tooManyAtOnce(MAX_INFERRED_BY_ONE_RECORD)
      }
      this.#visit(place, type, row[name], depth)
    }
  }

  #checkName(name: string, known: StructType | undefined): void {
    checkColumnName(name, this.#isMapped)
    if (known && fieldIndex(known, name) >= 0) {
      throw new Error(`there would be two columns named "${name}", as case does not tell names apart`)
    }
  }
}

const knownTypes = new WeakMap<StructType, Map<string, DataType>>()

function typesOf(schema: StructType): Map<string, DataType> {
  const types = knownTypes.get(schema) ?? new Map(schema.fields.map(({ name, type }) => [name, type]))
  knownTypes.set(schema, types)
  return types
}

function kindOf(value: unknown): Kind {
  if (typeof value === 'string') return 'string'
  if (typeof value === 'number' || typeof value === 'bigint' || value instanceof Number) return 'number'
  if (typeof value === 'boolean') return 'boolean'
  if (Array.isArray(value)) return 'array'
  if (isRecord(value)) return 'struct'
  if (value instanceof Uint8Array) return 'binary'
  if (value instanceof Date) return 'timestamp'
  if (value instanceof Map) return 'map'
  throw new Error(`no column type can be inferred for ${preview(value)}. Declare a schema`)
}

/** The kind with most votes, and of equals the first. */
const winnerOf = ({ votes }: Place): [Kind, number] | undefined => [...votes].sort(([, a], [, b]) => b - a)[0]

function widen(known: DataType | undefined, place: Place | undefined): DataType | undefined {
  if (typeof known === 'string' || place === undefined) return known
  if (known?.type === 'struct') return widenStruct(known, place)
  if (known) {
    const inner = known.type === 'array' ? known.elementType : known.valueType
    const wider = widen(inner, place.items) ?? inner
    if (wider === inner) return known
    return known.type === 'array' ? { ...known, elementType: wider } : { ...known, valueType: wider }
  }
  const kind = winnerOf(place)?.[0]
  if (kind === 'number') return place.numbers.type()
  if (kind === 'struct') {
    const type = widenStruct(struct([]), place)
    return type.fields.length > 0 ? type : undefined
  }
  if (kind !== 'array' && kind !== 'map') return kind
  const item = widen(undefined, place.items)
  if (kind === 'array') return item && { type: 'array', elementType: item, containsNull: true }
  const keyType = widen(undefined, place.keys)
  return item && keyType && { type: 'map', keyType, valueType: item, valueContainsNull: true }
}

function widenStruct(known: StructType, place: Place): StructType {
  const fields: StructField[] = known.fields.map((each) => {
    const type = widen(each.type, place.fields.get(each.name)) ?? each.type
    return type === each.type ? each : { ...each, type }
  })
  // Of spellings that differ only in case, the commonest gets the column.
  const spellings = new Map<string, { column: StructField; votes: number }>()
  for (const [name, inner] of place.fields) {
    const type = fieldIndex(known, name) < 0 ? widen(undefined, inner) : undefined
    const votes = winnerOf(inner)?.[1] ?? 0
    if (type && votes > (spellings.get(name.toLowerCase())?.votes ?? 0)) {
      spellings.set(name.toLowerCase(), { column: inferredField(name, type), votes })
    }
  }
  for (const { column } of spellings.values()) fields.push(column)
  return fields.every((each, index) => each === known.fields[index]) ? known : struct(fields)
}
