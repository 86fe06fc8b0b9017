import { preview } from '#core'
import type { DataType } from '#delta'
import { childTypes, isStruct } from '#delta/internal'

// A column is for ever, so what records may add is limited. A declaration is not.
export const MAX_COLUMNS = 1000
export const MAX_INFERRED_BY_ONE_RECORD = 200
export const MAX_ADDED_BY_ONE_SCHEMA = 500
export const MAX_DEPTH = 32
const MAX_NAME_LENGTH = 255

const ADVICE = 'Declare a schema, with a map for an object whose field names vary'

export const tooManyAtOnce = (limit: number) => new Error(`it would add more than ${limit} columns at once. ${ADVICE}`)
export const tooManyInAll = () => new Error(`its fields would take the table past ${MAX_COLUMNS} columns. ${ADVICE}`)
export const tooDeep = () => new Error(`it is nested more than ${MAX_DEPTH} deep`)

/** Every field counts, at any depth. */
export function countColumns(type: DataType): number {
  return childTypes(type).reduce((total, child) => total + countColumns(child), isStruct(type) ? type.fields.length : 0)
}

/** A table with column mapping takes the characters that Parquet's readers otherwise trip over. */
export function checkColumnName(name: string, isMapped: boolean): void {
  const refuse = (problem: string) => {
    throw new Error(`the field name ${preview(name)} ${problem}. Rename it in a transform, or list it in ignoreColumns`)
  }
  if (name === '' || name.length > MAX_NAME_LENGTH) refuse(`is empty or longer than ${MAX_NAME_LENGTH} characters`)
  if (!name.isWellFormed() || /\p{Cc}/u.test(name)) refuse('has a control character, or is not valid Unicode')
  if (!isMapped && /[ ,;{}()=]/.test(name)) refuse('has a space or one of ,;{}()= in it, which Delta forbids')
}

export function checkColumns(type: DataType, isMapped: boolean, depth = 0): void {
  if (typeof type === 'string') return
  if (depth > MAX_DEPTH) throw tooDeep()
  if (isStruct(type)) for (const { name } of type.fields) checkColumnName(name, isMapped)
  for (const child of childTypes(type)) checkColumns(child, isMapped, depth + 1)
}
