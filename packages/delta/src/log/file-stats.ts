import { isLosslessNumber, parse, stringify } from 'lossless-json'
import type { DataType } from '../schema/types.ts'
import { isRecord } from '../values/encode.ts'
import { getOwn, type Row, type Stored } from '../values/stored.ts'
import { fromText } from '../values/text.ts'
import type { FileAction } from './actions.ts'

/** Marks files whose floating-point maximums account for NaN. Some writers pass over NaN, which sorts last. */
export const NAN_AWARE_TAG = 'millrace.nanAwareStats'

/** A file's statistics with every digit kept. They are optional, so ones that make no sense count as absent. */
export class FileStats {
  readonly #json: Row

  constructor({ stats }: FileAction) {
    try {
      const json = stats ? parse(stats) : undefined
      this.#json = isRecord(json) ? json : {}
    } catch {
      this.#json = {}
    }
  }

  /** Rows in the data file, deleted ones included. */
  get rows(): number | undefined {
    return this.get(['numRecords'], 'long') as number | undefined
  }

  /** `path` starts with `minValues`, `maxValues` or `nullCount`, and goes on with physical names. */
  get(path: readonly string[], type: DataType): Stored | undefined {
    let value: unknown = this.#json
    for (const name of path) value = isRecord(value) ? getOwn(value, name) : undefined
    const scalar =
      typeof value === 'string' || (type !== 'string' && (isLosslessNumber(value) || typeof value === 'boolean'))
    return scalar ? fromText(String(value), type) : undefined
  }

  /** The statistics for the same file with more rows deleted: its bounds still hold, but may no longer be reached. */
  loosened(rows: number): string {
    return stringify({ ...this.#json, numRecords: rows, tightBounds: false }) as string
  }
}

/** Undefined for a file without statistics. */
export function liveRowCount(file: FileAction): number | undefined {
  const { rows } = new FileStats(file)
  return rows === undefined ? undefined : rows - (file.deletionVector?.cardinality ?? 0)
}
