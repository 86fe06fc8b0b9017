import type { Fetched, Log } from '#core'
import { Committer, memoryMedium } from './committer.ts'
import { EmbeddedLog } from './log.ts'
import { LogState } from './state.ts'

/**
 * Topics in memory that outlive the apps which use them: each call of the result gives one app its log. A reader waits
 * for as long as nothing arrives, so an idle app holds no timer. `onAppend` sees every batch, in the order of writing.
 */
export function sharedMemoryLog(onAppend: (fetched: Fetched) => void): () => Log {
  const state = new LogState(onAppend)
  const committer = new Committer(state, memoryMedium)
  return () => new EmbeddedLog(async () => ({ state, committer, patient: true, close: () => committer.settled() }))
}
