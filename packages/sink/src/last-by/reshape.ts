import type { Row, StructType } from '#delta'
import { isRecord, rowPresenter, type StoredRow } from '#delta/internal'
import type { SinkSpec } from '../options/spec.ts'

/** `deleteWhen` asked for what the table does not hold. */
class Unseen extends Error {}

export const isUnseen = (error: unknown): boolean =>
  error instanceof Unseen || (error instanceof Error && isUnseen(error.cause))

/** Gives `deleteWhen` a stored row as nearly as can be in the form that its record gave. */
export function reshaper({ source, ignoreColumns }: SinkSpec, schema: StructType): (row: StoredRow) => Row {
  const present = rowPresenter(schema)
  const isJson = source.value.describe?.().format === 'json'
  const unseen = (name: string) => () => {
    throw new Unseen(
      `it reads "${name}", which ignoreColumns keeps out of the table. Test another column, or start a new sink at a new location`,
    )
  }
  const ignored = Object.fromEntries(ignoreColumns.map((name) => [name, { get: unseen(name) }]))
  return (stored) => Object.defineProperties(isJson ? (asJsonGives(present(stored)) as Row) : present(stored), ignored)
}

function asJsonGives(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value
  if (Array.isArray(value)) return value.map(asJsonGives)
  if (!isRecord(value)) return value
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, asJsonGives(item)]))
}
