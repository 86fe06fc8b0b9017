import type { RecordCursor } from '#core'
import type { Row } from '#delta'
import type { StoredRow } from '#delta/internal'
import type { Draft } from './draft.ts'
import type { Mode } from './mode.ts'
import { eachRecord } from './pace.ts'
import { columnsOf, type RecordShaper } from './rows/shaper.ts'

/** Sees each record's rows before any of them is written, and may refuse the record by throwing. */
export type Tap = (draft: Draft) => (cursor: RecordCursor, stored: readonly StoredRow[], shaped: readonly Row[]) => void

export function appendMode(shaper: RecordShaper, tap?: Tap): Mode {
  return {
    async write(draft, cuts) {
      const { definition } = draft.snapshot
      const columns = columnsOf(definition.schema)
      const encode = shaper.rowEncoderFor(definition)
      const see = tap?.(draft)
      const scan = see ? undefined : shaper.rowScannerFor(definition)
      // One file for all source partitions is smaller, and leaves less to compact. A tap's are read back by partition.
      const shared = see ? undefined : draft.writer(undefined)
      for (const { owner, records } of cuts) {
        const writer = shared ?? draft.writer(owner.partition)
        await eachRecord(records, draft, (cursor) => {
          const scanned = scan?.(cursor)
          if (scanned) return void writer.writeStored(scanned)
          const stored: StoredRow[] = []
          try {
            const shaped = shaper.rows(cursor, columns)
            for (const row of shaped) stored.push(encode(row, cursor))
            see?.(cursor, stored, shaped)
          } catch (error) {
            return draft.reject(cursor, error)
          }
          for (const row of stored) writer.writeStored(row)
        })
        if (!shared) await draft.endFiles(writer)
      }
    },
  }
}
