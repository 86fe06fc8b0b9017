import { setImmediate as nextTurn } from 'node:timers/promises'
import { DeltaError, hasCode } from '../errors.ts'
import type { TableDefinition } from '../log/definition.ts'
import { redefine } from '../log/redefine.ts'
import { evolveSchema } from '../schema/evolve.ts'
import { isRecord, show } from '../values/encode.ts'
import { type Row, setOwn } from '../values/stored.ts'
import type { Attempt } from './run.ts'

/** An array, a generator or a stream of rows. */
export type Rows = Iterable<object> | AsyncIterable<object>

const ROWS_BETWEEN_TURNS = 8192
/** Deeper than any schema. What lies below, or contains itself, is the encoder's to refuse. */
const COPY_DEPTH = 128

/** Each row is visited before the next is asked for, as a source may reuse its object. `visit` may ask for a pause. */
export async function forEachRow(rows: Rows, visit: (row: Row) => Promise<void> | undefined): Promise<void> {
  if (typeof rows !== 'object' || rows === null || !(Symbol.iterator in rows || Symbol.asyncIterator in rows)) {
    throw new DeltaError('INVALID_ARGUMENT', `Expected an array or an iterable of rows, not ${show(rows)}.`)
  }
  let count = 0
  // Uploads, and the rest of the program, need a turn now and then.
  const step = (row: object) => visit(row as Row) ?? (++count % ROWS_BETWEEN_TURNS === 0 ? nextTurn() : undefined)
  if (Symbol.iterator in rows) {
    for (const row of rows) {
      const pause = step(row)
      if (pause) await pause
    }
  } else {
    for await (const row of rows) {
      const pause = step(row)
      if (pause) await pause
    }
  }
}

/** A value as it is now, for keeping while its source goes on to reuse it. */
export function detached(value: unknown, parents: readonly object[] = []): unknown {
  if (typeof value !== 'object' || value === null || parents.length > COPY_DEPTH || parents.includes(value))
    return value
  if (value instanceof Uint8Array) return Buffer.from(value)
  if (value instanceof Date) return new Date(value)
  const path = [...parents, value]
  const copy = (inner: unknown) => detached(inner, path)
  if (Array.isArray(value)) return value.map(copy)
  if (value instanceof Map) return new Map([...value].map(([key, item]) => [copy(key), copy(item)]))
  if (!isRecord(value)) return value
  const record: Row = {}
  for (const name in value) setOwn(record, name, copy(value[name]))
  // A class's getters fill columns of their names, and are no unknown columns otherwise.
  for (let kind = Object.getPrototypeOf(value); kind && kind !== Object.prototype; kind = Object.getPrototypeOf(kind)) {
    for (const [name, { get }] of Object.entries(Object.getOwnPropertyDescriptors(kind))) {
      if (get && !Object.hasOwn(record, name)) Object.defineProperty(record, name, { value: copy(value[name]) })
    }
  }
  return record
}

/** Says which of the caller's rows an error is about. */
export function atRow(error: unknown, index: number): unknown {
  return hasCode(error, 'INVALID_ROW') ? new DeltaError(error.code, `Row ${index}: ${error.message}`) : error
}

/** The definition with the columns that `rows` need, which the attempt will then commit. */
export function evolved(
  { snapshot, transaction }: Attempt,
  definition: TableDefinition,
  rows: readonly Row[],
): TableDefinition {
  const schema = evolveSchema(definition.schema, rows)
  if (schema === definition.schema) return definition
  const grown = redefine(definition, { schema }, snapshot.storage.location)
  transaction.redefine(grown)
  return grown
}
