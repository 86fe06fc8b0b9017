import { damaged } from '../errors.ts'
import { ParquetFile } from '../parquet/file-reader.ts'
import { type DataType, isStruct } from '../schema/types.ts'
import type { Storage } from '../storage/storage.ts'
import { valuePresenter } from '../values/present.ts'
import type { Stored } from '../values/stored.ts'
import { type Action, type AddFile, checkAction, parseActions } from './actions.ts'
import { CHECKPOINT_V2 } from './checkpoint-schema.ts'
import { TableDefinition } from './definition.ts'
import { decodePath, isAbsoluteUri, LOG, storagePath } from './paths.ts'
import { keepsStatsAsStruct } from './properties.ts'
import { Replay } from './snapshot.ts'
import { fillStatsFromStruct } from './struct-stats.ts'

/** Gives values the form that they have when parsed from a commit. */
function asInJson(type: DataType, path = ''): (value: Stored) => unknown {
  if (type === 'long' && path !== '.txn.version') return Number
  if (!isStruct(type)) return valuePresenter(type)
  const fields = type.fields.map(({ name, type }) => ({ name, convert: asInJson(type, `${path}.${name}`) }))
  return (value) => {
    const object: Record<string, unknown> = {}
    fields.forEach(({ name, convert }, index) => {
      const member = (value as Stored[])[index] ?? null
      if (member !== null) object[name] = convert(member)
    })
    return object
  }
}

const toAction = asInJson(CHECKPOINT_V2)

export async function* readCheckpointFile(storage: Storage, path: string): AsyncGenerator<Action[]> {
  if (path.endsWith('.json')) return yield parseActions(await storage.read(path), storage.describe(path))
  try {
    const file = await ParquetFile.open(storage, path)
    for await (const rows of file.read(CHECKPOINT_V2)) yield rows.map((row) => checkAction(toAction(row)))
  } catch (error) {
    throw damaged(storage.describe(path), error)
  }
}

export function sidecarPath(storage: Storage, uri: string): string {
  // The protocol keeps sidecars in the table's own log, so a copied table need not follow an absolute path.
  return storagePath(storage, `${LOG}/_sidecars/${isAbsoluteUri(uri) ? uri.slice(uri.lastIndexOf('/') + 1) : uri}`)
}

/** Reads the parts of one checkpoint, and the sidecars that they name. */
export async function replayCheckpoint(storage: Storage, parts: readonly string[]): Promise<Replay> {
  const replay = new Replay(storage)
  const paths = [...parts]
  const withoutStats = new Map<string, AddFile>()
  for (const [index, path] of paths.entries()) {
    for await (const actions of readCheckpointFile(storage, path)) {
      replay.apply(actions)
      for (const { add } of actions) if (add && !add.stats) withoutStats.set(decodePath(add.path), add)
      if (index >= parts.length) continue
      for (const { sidecar } of actions) if (sidecar) paths.push(sidecarPath(storage, sidecar.path))
    }
  }
  if (!replay.protocol || !replay.metadata)
    throw damaged(storage.describe(parts[0] ?? LOG), 'it lacks the protocol or the metadata')
  if (withoutStats.size > 0 && keepsStatsAsStruct(replay.metadata.configuration)) {
    const definition = new TableDefinition(replay.protocol, replay.metadata, storage.location)
    for (const path of paths) await fillStatsFromStruct(storage, path, definition, withoutStats)
  }
  return replay
}
