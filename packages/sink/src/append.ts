import type { Mode } from './mode.ts'
import { eachRecord } from './partition.ts'
import type { RecordShaper } from './rows/shaper.ts'

export function appendMode(shaper: RecordShaper): Mode {
  return {
    async write(draft, cuts) {
      const encode = shaper.rowsFor(draft.snapshot.definition)
      for (const { owner, records } of cuts) {
        const writer = draft.writer(owner.partition)
        await eachRecord(records, draft, (cursor) => {
 for (const row of encode(cursor)) writer.writeStored(row)
})
        writer.endFiles()
      }
    },
  }
}
