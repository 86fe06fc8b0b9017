import { cleanUpLog } from '#delta/internal'
import type { Chore } from './chore.ts'
import { periodic } from './periodic.ts'

export function logCleanUp(intervalMs: number): Chore {
  return periodic('log-clean-up', intervalMs, async ({ snapshot, counts, signal }) => {
    const deleted = await cleanUpLog(snapshot, Number.POSITIVE_INFINITY, signal)
    counts.logFilesDeleted += deleted
  })
}
