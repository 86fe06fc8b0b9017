import type { Chore, Visit } from './chore.ts'
import { readNote, writeNote } from './notes.ts'

/** A chore whose clock is kept with the table, so that neither a restart nor a second sink repeats it or puts it off. */
export function periodic(name: string, intervalMs: number, work: (visit: Visit) => Promise<void>): Chore {
  let doneAt = 0
  const isDue = () => Date.now() - doneAt >= intervalMs
  return {
    name,
    async run(visit) {
      if (visit.afterCommit || !isDue()) return
      const { createdTime = 0 } = visit.snapshot.definition.metadata
      doneAt = (await readNote(visit, name))?.at ?? (createdTime <= Date.now() ? createdTime : 0)
      if (!isDue()) return
      await work(visit)
      await writeNote(visit, name)
      doneAt = Date.now()
    },
  }
}
