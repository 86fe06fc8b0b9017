import { writeCheckpoint } from '../log/checkpoint-writer.ts'
import { cleanUpLog } from '../log/clean-up.ts'
import type { TableLog } from '../log/table-log.ts'

export interface CheckpointResult {
  version: number
  logFilesDeleted: number
}

export async function checkpoint(log: TableLog): Promise<CheckpointResult> {
  const snapshot = await log.update()
  await writeCheckpoint(snapshot)
  return { version: snapshot.version, logFilesDeleted: await cleanUpLog(snapshot, Number.POSITIVE_INFINITY) }
}
