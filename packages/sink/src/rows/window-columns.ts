import type { WindowKey } from '#core'
import type { Row } from '#delta'
import { isRecord } from '#delta/internal'
import { toPlain } from './plain.ts'

/** Not `start` and `end`: a value may well have such fields, and END is a word of SQL. */
export const WINDOW_COLUMNS = ['window_start', 'window_end'] as const

/** The columns that the group's key would give, and the window's two. */
export function windowFields({ key, start, end }: WindowKey<unknown>): Row {
  const plain = toPlain(key)
  const fields = isRecord(plain) ? plain : { key: plain }
  const taken = WINDOW_COLUMNS.find((name) => Object.hasOwn(fields, name))
  if (taken) throw new Error(`its key has a field "${taken}", which is the window's own column. Rename the field`)
  return { ...fields, window_start: new Date(start), window_end: new Date(end) }
}
