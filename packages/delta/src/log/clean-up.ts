import type { FileInfo } from '../storage/storage.ts'
import { readCheckpointFile, replayCheckpoint, sidecarPath } from './checkpoint-reader.ts'
import { indexLog, listLog } from './listing.ts'
import { LOG, parseLogName } from './paths.ts'
import { properties } from './properties.ts'
import { requireWritable, supports } from './protocol.ts'
import type { Snapshot } from './snapshot.ts'

const DAY = 86_400_000
/** A long backlog is worked off over several checkpoints, so that no one commit waits for it all. */
const DELETES_PER_COMMIT = 1000

/** Deletes what precedes the newest checkpoint that is older than the log's retention. Gives the number of files. */
export async function cleanUpLog(snapshot: Snapshot, most = DELETES_PER_COMMIT, signal?: AbortSignal): Promise<number> {
  const { storage, definition } = snapshot
  requireWritable(definition.protocol, storage.location)
  if (!properties.logCleanUp(definition.configuration)) return 0
  const cutoff = Date.now() - properties.logRetention(definition.configuration)
  const old: FileInfo[] = []
  const abandonedDrafts: string[] = []
  for await (const file of storage.list(LOG)) {
    signal?.throwIfAborted()
    const name = parseLogName(file.path)
    if (name && (name.version > snapshot.version || (name.suffix === 'json' && file.modifiedAt > cutoff))) break
    if (name) old.push(file)
    else if (file.path.endsWith('.tmp') && file.modifiedAt < Date.now() - DAY) abandonedDrafts.push(file.path)
  }
  const { checkpoints, commits } = indexLog(old)
  const kept = checkpoints.findLast(({ version }) => commits.has(version))
  const expired = old
    .filter(({ path }) => (parseLogName(path)?.version ?? 0) < (kept?.version ?? 0))
    .slice(0, most)
    .map(({ path }) => path)
  // The commits are the only way around a damaged checkpoint, so it is read before they go.
  if (kept && expired.length > 0) await replayCheckpoint(storage, kept.parts)
  for (const path of [...abandonedDrafts, ...expired]) {
    signal?.throwIfAborted()
    await storage.delete([path])
  }
  if (expired.length > 0 && supports(definition.protocol, 'v2Checkpoint')) await deleteUnusedSidecars(snapshot)
  return expired.length
}

async function deleteUnusedSidecars({ storage }: Snapshot): Promise<void> {
  const unused = new Set<string>()
  // A young sidecar may belong to a checkpoint that is still being written.
  for await (const file of storage.list(`${LOG}/_sidecars`))
    if (file.modifiedAt < Date.now() - 2 * DAY) unused.add(file.path)
  if (unused.size === 0) return
  for (const path of (await listLog(storage)).checkpoints.flatMap(({ parts }) => parts)) {
    for await (const actions of readCheckpointFile(storage, path)) {
      for (const { sidecar } of actions) if (sidecar) unused.delete(sidecarPath(storage, sidecar.path))
    }
  }
  await storage.delete([...unused])
}
