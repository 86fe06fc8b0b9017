import { readIfPresent } from '#delta/internal'
import type { Visit } from './chore.ts'

/** Who last did a chore, and when. It only spares work, so one that is lost, stale or damaged does no harm. */
export interface Note {
  readonly keeper: string
  readonly at: number
}

const FORMAT_VERSION = 1
/** A note from a clock that is further ahead would put its chore off for too long. */
const CLOCK_SKEW_MS = 900_000

/** Readers and vacuums pass over a folder whose name starts with an underscore. */
const pathOf = (chore: string) => `_millrace/${chore}.json`

export async function readNote({ snapshot }: Visit, chore: string): Promise<Note | undefined> {
  const bytes = await readIfPresent(snapshot.storage, pathOf(chore))
  try {
    const { version, table, keeper, at } = JSON.parse(String(bytes))
    const isSound = version === FORMAT_VERSION && table === snapshot.id && Number.isFinite(at)
    return isSound && at < Date.now() + CLOCK_SKEW_MS ? { keeper, at } : undefined
  } catch {
    return undefined
  }
}

export async function writeNote({ snapshot, keeper, signal }: Visit, chore: string): Promise<void> {
  signal.throwIfAborted()
  const note = { version: FORMAT_VERSION, table: snapshot.id, keeper, at: Date.now() }
  await snapshot.storage.put(pathOf(chore), Buffer.from(`${JSON.stringify(note)}\n`))
}
