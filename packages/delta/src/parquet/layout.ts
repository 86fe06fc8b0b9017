import type { SchemaElement } from 'hyparquet'
import { DeltaError } from '../errors.ts'
import { COLUMN_ID } from '../schema/mapping.ts'
import { type DataType, decimalShape, isDecimal, type PrimitiveType, type StructType } from '../schema/types.ts'
import type { Stored } from '../values/stored.ts'
import type { ColumnBuilder, Leaf } from './column-builder.ts'

/** Splits a value over the builders of its leaves. */
type Shred = (builders: ColumnBuilder[], value: Stored, repetition: number) => void

/** How rows of one schema become Parquet columns. */
export interface Layout {
  elements: SchemaElement[]
  leaves: Leaf[]
  shred: Shred
}

/** A place in the Parquet schema, with the levels of its parent. */
interface Place {
  path: string[]
  definition: number
  repetition: number
}

type ElementType = Omit<SchemaElement, 'name'>

const micros = (isAdjustedToUTC: boolean) => ({ type: 'TIMESTAMP', isAdjustedToUTC, unit: 'MICROS' }) as const

const ELEMENT_TYPES: Partial<Record<PrimitiveType, ElementType>> = {
  boolean: { type: 'BOOLEAN' },
  byte: { type: 'INT32', converted_type: 'INT_8' },
  short: { type: 'INT32', converted_type: 'INT_16' },
  integer: { type: 'INT32' },
  long: { type: 'INT64' },
  float: { type: 'FLOAT' },
  double: { type: 'DOUBLE' },
  string: { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } },
  binary: { type: 'BYTE_ARRAY' },
  date: { type: 'INT32', converted_type: 'DATE', logical_type: { type: 'DATE' } },
  timestamp: { type: 'INT64', converted_type: 'TIMESTAMP_MICROS', logical_type: micros(true) },
  timestamp_ntz: { type: 'INT64', logical_type: micros(false) },
}

function elementType(type: PrimitiveType): ElementType | undefined {
  if (!isDecimal(type)) return ELEMENT_TYPES[type]
  const shape = decimalShape(type)
  const decimal = { ...shape, converted_type: 'DECIMAL', logical_type: { type: 'DECIMAL', ...shape } } as const
  if (shape.precision <= 18) return { ...decimal, type: shape.precision <= 9 ? 'INT32' : 'INT64' }
  return { ...decimal, type: 'FIXED_LEN_BYTE_ARRAY', type_length: Math.ceil((shape.precision * Math.log2(10) + 1) / 8) }
}

/** `omitted` names the columns that rows have but files do not: the partition columns. */
export function layoutOf(schema: StructType, omitted: ReadonlySet<string> = new Set()): Layout {
  const elements: SchemaElement[] = []
  const leaves: Leaf[] = []

  function group(element: SchemaElement, type: StructType, place: Place, skip?: ReadonlySet<string>): Shred {
    const kept = type.fields
      .map((each, index) => ({ ...each, index }))
      .filter((f) => f.type !== 'void' && !skip?.has(f.name))
    elements.push({ ...element, num_children: kept.length })
    const indexes = kept.map((each) => each.index)
    const children = kept.map((f) =>
      node(f.name, f.type, f.nullable, place, f.metadata[COLUMN_ID] as number | undefined),
    )
    return (builders, value, repetition) => {
      for (let i = 0; i < children.length; i++) {
        const child = children[i] as Shred
        child(builders, (value as Stored[])[indexes[i] as number] as Stored, repetition)
      }
    }
  }

  function nulls(from: number, definition: number): Shred {
    const to = leaves.length
    return (builders, _, repetition) => {
      for (let i = from; i < to; i++) (builders[i] as ColumnBuilder).addNull(definition, repetition)
    }
  }

  function repeated(element: SchemaElement, type: Exclude<DataType, string | StructType>, place: Place): Shred {
    const from = leaves.length
    const [kind, name] = type.type === 'array' ? (['LIST', 'list'] as const) : (['MAP', 'key_value'] as const)
    const inner = { path: [...place.path, name], definition: place.definition + 1, repetition: place.repetition + 1 }
    elements.push({ ...element, num_children: 1, converted_type: kind, logical_type: { type: kind } })
    elements.push({ name, repetition_type: 'REPEATED', num_children: type.type === 'array' ? 1 : 2 })
    const item =
      type.type === 'array'
        ? node('element', type.elementType, type.containsNull, inner)
        : pair(node('key', type.keyType, false, inner), node('value', type.valueType, type.valueContainsNull, inner))
    const empty = nulls(from, place.definition)
    return (builders, value, repetition) => {
      const items = value as Stored[]
      if (items.length === 0) empty(builders, null, repetition)
      for (let i = 0; i < items.length; i++) item(builders, items[i] as Stored, i === 0 ? repetition : inner.repetition)
    }
  }

  function node(name: string, type: DataType, nullable: boolean, parent: Place, id?: number): Shred {
    const index = leaves.length
    const place = { ...parent, path: [...parent.path, name], definition: parent.definition + Number(nullable) }
    const named: SchemaElement = { name, repetition_type: nullable ? 'OPTIONAL' : 'REQUIRED', field_id: id }
    const absentFrom = () => (nullable ? nulls(index, parent.definition) : refuseNull(place.path))
    if (typeof type === 'string') {
      const element = { ...named, ...elementType(type) }
      elements.push(element)
      leaves.push({ type, element, path: place.path, maxDefinition: place.definition, maxRepetition: place.repetition })
      const absent = absentFrom()
      return (builders, value, repetition) => {
        if (value === null) absent(builders, null, repetition)
        else (builders[index] as ColumnBuilder).add(value, repetition)
      }
    }
    const present = type.type === 'struct' ? group(named, type, place) : repeated(named, type, place)
    const absent = absentFrom()
    return (builders, value, repetition) => (value === null ? absent : present)(builders, value, repetition)
  }

  const shred = group({ name: 'schema' }, schema, { path: [], definition: 0, repetition: 0 }, omitted)
  return { elements, leaves, shred }
}

function pair(key: Shred, value: Shred): Shred {
  return (builders, entry, repetition) => {
    key(builders, (entry as [Stored, Stored])[0], repetition)
    value(builders, (entry as [Stored, Stored])[1], repetition)
  }
}

/** Rewritten rows pass no encoder, and a null in a required column would move the values after it to other rows. */
function refuseNull(path: readonly string[]): Shred {
  return () => {
    throw new DeltaError(
      'INVALID_ROW',
      `Cannot rewrite a row that another writer left with null in "${path.join('.')}", which is NOT NULL. Update or delete such rows first.`,
    )
  }
}
