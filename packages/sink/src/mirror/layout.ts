import { sourcePartitionOf } from '../draft.ts'
import type { IndexedFile } from './key-index.ts'

/** A file ends at either limit, which bounds what one changed key can cost. */
export const MAX_FILE_ROWS = 100_000
export const MAX_FILE_BYTES = 64 * 1024 * 1024
/** Below this, a file costs more to open than to rewrite. */
const TINY_ROWS = 1000

interface Candidate {
  readonly file: IndexedFile
  /** Those that stay. */
  readonly rows: number
  readonly isTouched: boolean
}

/**
 * Chooses which of a source partition's files to rewrite, in groups that each become one file.
 *
 * Changed rows always go to a new file, so keys that change often gather in small, young files. A file is merged only
 * with files of about its own size. That leaves each more than twice as large as the next smaller, so there are few,
 * and a row that never changes is rewritten only a logarithmic number of times.
 */
export function planRewrites(
  files: Iterable<IndexedFile>,
  partition: number,
  leaving: (file: IndexedFile) => number,
): IndexedFile[][] {
  const groups: Candidate[][] = []
  const byDeltaPartition = new Map<string, Candidate[]>()
  for (const file of files) {
    if (sourcePartitionOf(file.add) !== partition) continue
    const candidate = { file, rows: file.rows - leaving(file), isTouched: leaving(file) > 0 }
    const bytes = (file.add.size * candidate.rows) / file.rows
    if (candidate.rows >= MAX_FILE_ROWS / 2 || bytes >= MAX_FILE_BYTES / 4) {
      groups.push([candidate])
      continue
    }
    const values = JSON.stringify(Object.entries(file.add.partitionValues).sort())
    const siblings = byDeltaPartition.get(values) ?? []
    byDeltaPartition.set(values, siblings)
    siblings.push(candidate)
  }
  for (const siblings of byDeltaPartition.values()) groups.push(...groupBySize(siblings))
  return groups
    .filter((group) => group.length > 1 || group.some(({ isTouched }) => isTouched))
    .map((group) => group.map(({ file }) => file))
}

function groupBySize(candidates: Candidate[]): Candidate[][] {
  const groups: Candidate[][] = []
  let gathered = 0
  for (const candidate of candidates.sort((a, b) => a.rows - b.rows)) {
    const group = groups.at(-1)
    // A file that is only removed draws no other into a rewrite.
    const joins = gathered > 0 && gathered < MAX_FILE_ROWS / 2 && candidate.rows <= Math.max(TINY_ROWS, 2 * gathered)
    if (group && joins) group.push(candidate)
    else groups.push([candidate])
    gathered = (joins ? gathered : 0) + candidate.rows
  }
  return groups
}
