import type { EncodedGroup } from '../parquet/file-encoder.ts'
import type { RemoveFile } from './actions.ts'
import type { TableDefinition } from './definition.ts'

export const TOMBSTONES_PER_GROUP = 10_000

interface Kept {
  readonly definition: TableDefinition
  readonly tombstones: readonly RemoveFile[]
  readonly group: EncodedGroup
}

/** By a group's first tombstone, so a group is forgotten once no snapshot holds that. */
const kept = new WeakMap<RemoveFile, Kept>()

/**
 * Splits tombstones into row groups that an earlier checkpoint encoded, new ones, and a rest that is too small for one.
 * A table with deletion vectors gains tombstones in every commit, and would otherwise encode them all again and again.
 */
export async function groupTombstones(
  tombstones: readonly RemoveFile[],
  definition: TableDefinition,
  encode: (tombstones: readonly RemoveFile[]) => Promise<EncodedGroup>,
): Promise<{ groups: EncodedGroup[]; rest: RemoveFile[] }> {
  const groups: EncodedGroup[] = []
  let rest: RemoveFile[] = []
  for (let at = 0; at < tombstones.length; ) {
    const next = tombstones[at] as RemoveFile
    const known = kept.get(next)
    if (known?.definition === definition && known.tombstones.every((each, step) => each === tombstones[at + step])) {
      groups.push(known.group)
      at += known.tombstones.length
      continue
    }
    if (known) kept.delete(next)
    at++
    if (rest.push(next) < TOMBSTONES_PER_GROUP) continue
    const group = await encode(rest)
    kept.set(rest[0] as RemoveFile, { definition, tombstones: rest, group })
    groups.push(group)
    rest = []
  }
  return { groups, rest }
}
