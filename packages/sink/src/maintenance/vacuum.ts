import { properties, type Snapshot, vacuum } from '#delta/internal'
import { DEFAULT_GRACE_MS } from '../options/maintenance.ts'
import type { Chore } from './chore.ts'
import { periodic } from './periodic.ts'

const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i
/** Spark and delta-rs spread some tables' files over folders with random names of two characters. */
const RANDOM_PREFIX = /^[a-z0-9]{2}$/i

/**
 * How old a file must be to go. Its commit comes later than the file, so the retention alone would spare neither a
 * commit in flight, where the retention is short, nor the change files of the oldest commit within it.
 */
const vacuumAgeMs = ({ definition }: Snapshot, graceMs: number): number =>
  properties.removedFileRetention(definition.configuration) + graceMs

/**
 * Throws if a vacuum may have taken the files written since `startedAt` for a dead writer's. No offset fences a commit
 * that only moves rows, so after a long pause it would swap live files for deleted ones.
 */
export function requireSafeFromVacuum(startedAt: number, latest: Snapshot, graceMs = DEFAULT_GRACE_MS): void {
  const [tookMs, limitMs] = [Date.now() - startedAt, vacuumAgeMs(latest, graceMs) / 2]
  if (tookMs < limitMs) return
  throw new Error(
    `it took ${tookMs} ms, and after ${limitMs} its files are not safe from vacuum. If the process was not paused, raise maintenance.vacuum.graceMs`,
  )
}

/** Nobody asked for this vacuum, so it leaves whatever a Delta writer would not have named or placed so. */
function isWritersFile(path: string, { partitionColumns }: Snapshot): boolean {
  const folders = path.replace(/^_change_data\//, '').split('/')
  if (!UUID.test(folders.pop() ?? '')) return false
  if (folders.length === 0 || (folders.length === 1 && RANDOM_PREFIX.test(folders[0] ?? ''))) return true
  return folders.length === partitionColumns.length && folders.every((folder) => folder.includes('='))
}

export function vacuuming({ intervalMs, graceMs }: { intervalMs: number; graceMs: number }): Chore {
  return periodic('vacuum', intervalMs, async ({ log, snapshot, counts, signal }) => {
    const cutoff = Date.now() - vacuumAgeMs(snapshot, graceMs)
    const { files } = await vacuum(
      log,
      { signal },
      ({ path, modifiedAt }) => modifiedAt <= cutoff && isWritersFile(path, snapshot),
    )
    counts.vacuums++
    counts.filesVacuumed += files.length
  })
}
