import type { DataType, Row, StructField, StructType } from '#delta'
import {
  childTypes,
  decimalShape,
  field,
  fieldIndex,
  formatDecimal,
  getOwn,
  isDecimal,
  isRecord,
  isStruct,
  parseDecimal,
  rescaleRounded,
  setOwn,
  struct,
} from '#delta/internal'
import { ExactNumber, fitsDouble } from './exact-number.ts'
import { INFERRED_SCALE } from './number-tally.ts'

// No one type holds every JSON number, and a column's type cannot widen without shutting older readers out. So where the
// sink chose the type, a fraction that it cannot hold is rounded, and its digits are kept in a column beside it.

export const UNROUNDED = '_unrounded'
const INFERRED_MARK = 'millrace.inferred'

type Digits = [path: string, text: string]
/** Gives the value, or a copy with its fractions rounded, whose digits it adds to the list. */
type Round = (value: unknown, lost: Digits[]) => unknown

/** Marks a field that holds numbers, itself or in its arrays and maps. */
export function inferredField(name: string, type: DataType): StructField {
  let leaf = type
  while (typeof leaf === 'object' && !isStruct(leaf)) leaf = childTypes(leaf).at(-1) as DataType
  const holdsFractions = leaf === 'double' || isDecimal(leaf)
  return { ...field(name, type), metadata: holdsFractions ? { [INFERRED_MARK]: true } : {} }
}

export function withUnrounded(schema: StructType): StructType {
  if (fieldIndex(schema, UNROUNDED) >= 0) return schema
  const type = { type: 'map', keyType: 'string', valueType: 'string', valueContainsNull: true } as const
  return struct([...schema.fields, field(UNROUNDED, type)])
}

/** Makes a function that fits a row's fractions to their inferred columns. `undefined` if there are no such columns. */
export function digitKeeper(schema: StructType, dropsDigits: boolean): ((row: Row) => Row) | undefined {
  const round = rounder(schema)
  if (round === undefined) return undefined
  const hasColumn = fieldIndex(schema, UNROUNDED) >= 0
  return (row) => {
    const lost: Digits[] = []
    const rounded = round(row, lost) as Row
    if (lost[0] === undefined || dropsDigits) return rounded
    const named = lost.map(([path, text]): Digits => [path.slice(1), text])
    if (hasColumn && (row[UNROUNDED] ?? null) === null) return { ...rounded, [UNROUNDED]: new Map(named) }
    const [path, text] = named[0] as Digits
    const obstacle = hasColumn
      ? `the row has its own field "${UNROUNDED}", where the digits would be kept. Rename that in a transform`
      : `has no column "${UNROUNDED}" to keep the digits in. Set schemaMode: 'evolve' to add it, or list it in ignoreColumns to round`
    throw new Error(`the table would round ${text.slice(0, 100)} in "${path}", and ${obstacle}`)
  }
}

/** Makes a function that gives the digits which a row would lose. `undefined` if no column is of inferred numbers. */
export function lossFinder(schema: StructType): ((row: Row) => string | undefined) | undefined {
  const round = rounder(schema)
  if (round === undefined) return undefined
  return (row) => {
    const lost: Digits[] = []
    round(row, lost)
    return lost[0]?.[1]
  }
}

function rounder(type: DataType, isInferred = false): Round | undefined {
  if (typeof type === 'string') {
    if (!isInferred) return undefined
    if (type === 'double') return roundToDouble
    // With fewer places than these, rounding could change a sum of money.
    const scale = isDecimal(type) ? decimalShape(type).scale : 0
    return scale >= INFERRED_SCALE ? roundToScale(scale) : undefined
  }
  if (isStruct(type)) return structRounder(type)
  const inner = rounder(childTypes(type).at(-1) as DataType, isInferred)
  return inner && itemRounder(inner)
}

const roundToDouble: Round = (value, lost) => {
  if (!(value instanceof ExactNumber) || fitsDouble(value.text) || !Number.isFinite(+value)) return value
  lost.push(['', value.text])
  return +value
}

const roundToScale =
  (scale: number): Round =>
  (value, lost) => {
    if (typeof value === 'number' ? Number.isInteger(value) : !(value instanceof ExactNumber)) return value
    const decimal = parseDecimal(String(value))
    if (decimal === undefined || decimal.scale <= scale) return value
    lost.push(['', String(value)])
    return formatDecimal(rescaleRounded(decimal, scale), scale)
  }

function structRounder({ fields }: StructType): Round | undefined {
  const rounders = fields.flatMap(({ name, type, metadata }) => {
    const round = rounder(type, metadata[INFERRED_MARK] === true)
    return round ? { name, round } : []
  })
  if (rounders.length === 0) return undefined
  return (value, lost) => {
    if (!isRecord(value)) return value
    let result = value
    for (const { name, round } of rounders) {
      const before = lost.length
      const rounded = round(getOwn(value, name), lost)
      if (lost.length === before) continue
      prefix(lost, before, `.${name}`)
      if (result === value) result = { ...value }
      setOwn(result, name, rounded)
    }
    return result
  }
}

function itemRounder(inner: Round): Round {
  const roundAt = (place: unknown, item: unknown, lost: Digits[]) => {
    const before = lost.length
    const rounded = inner(item, lost)
    if (lost.length > before) prefix(lost, before, `[${String(place)}]`)
    return rounded
  }
  return (value, lost) => {
    if (Array.isArray(value)) {
      let result = value
      for (let index = 0; index < value.length; index++) {
        const before = lost.length
        const rounded = roundAt(index, value[index], lost)
        if (lost.length === before) continue
        if (result === value) result = [...value]
        result[index] = rounded
      }
      return result
    }
    if (value instanceof Map) return new Map([...value].map(([key, item]) => [key, roundAt(key, item, lost)]))
    if (!isRecord(value)) return value
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, roundAt(key, item, lost)]))
  }
}

function prefix(lost: Digits[], from: number, step: string): void {
  for (const digits of lost.slice(from)) digits[0] = step + digits[0]
}
