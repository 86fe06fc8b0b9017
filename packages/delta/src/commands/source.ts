import { DeltaError, hasCode } from '../errors.ts'
import type { TableDefinition } from '../log/definition.ts'
import { redefine } from '../log/redefine.ts'
import { evolveSchema } from '../schema/evolve.ts'
import { show } from '../values/encode.ts'
import type { Row } from '../values/stored.ts'
import type { Attempt } from './run.ts'

/** An array, a generator or a stream of rows. */
export type Rows = Iterable<object> | AsyncIterable<object>

const BATCH_ROWS = 1024

export async function* batchesOf(rows: Rows): AsyncGenerator<Row[]> {
  if (typeof rows !== 'object' || rows === null || !(Symbol.iterator in rows || Symbol.asyncIterator in rows)) {
    throw new DeltaError('INVALID_ARGUMENT', `Expected an array or an iterable of rows, not ${show(rows)}.`)
  }
  if (Array.isArray(rows)) {
    for (let start = 0; start < rows.length; start += BATCH_ROWS) yield rows.slice(start, start + BATCH_ROWS)
  } else {
    // One at a time, as a source may reuse its object or buffers for the next row.
    for await (const row of rows) yield [row as Row]
  }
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
