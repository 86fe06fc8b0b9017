import { type FileInfo, readIfPresent, type Storage } from '../storage/storage.ts'
import { LAST_CHECKPOINT, LOG, padVersion, parseLogName } from './paths.ts'

export interface Checkpoint {
  version: number
  parts: string[]
}

/** What a log holds, oldest first. Checkpoints with parts missing are left out. */
export interface LogListing {
  commits: Map<number, FileInfo>
  checkpoints: Checkpoint[]
  latest: number | undefined
}

const CHECKPOINT = /^checkpoint\.(?:parquet|\d{10}\.(\d{10})\.parquet|[^.]+\.(?:json|parquet))$/

export function indexLog(files: readonly FileInfo[]): LogListing {
  const listing: LogListing = { commits: new Map(), checkpoints: [], latest: undefined }
  const partial = new Map<string, string[]>()
  for (const file of files) {
    const name = parseLogName(file.path)
    const checkpoint = name && file.size > 0 ? CHECKPOINT.exec(name.suffix) : null
    if (name?.suffix === 'json') listing.commits.set(name.version, file)
    else if (name && checkpoint) {
      const key = checkpoint[1] ? `${name.version}/${checkpoint[1]}` : file.path
      const parts = [...(partial.get(key) ?? []), file.path]
      partial.set(key, parts)
      if (parts.length !== Number(checkpoint[1] ?? 1)) continue
      listing.checkpoints.push({ version: name.version, parts })
    } else continue
    listing.latest = name.version
  }
  return listing
}

export async function listLog(storage: Storage, from = 0): Promise<LogListing> {
  const files: FileInfo[] = []
  for await (const file of storage.list(LOG, { after: padVersion(from) })) files.push(file)
  return indexLog(files)
}

/** The version in `_last_checkpoint`. It is only a hint, so one that makes no sense is no error. */
export async function readCheckpointHint(storage: Storage): Promise<number | undefined> {
  const bytes = await readIfPresent(storage, LAST_CHECKPOINT)
  try {
    const version = bytes && JSON.parse(bytes.toString()).version
    return Number.isSafeInteger(version) && version >= 0 ? version : undefined
  } catch {
    return undefined
  }
}
