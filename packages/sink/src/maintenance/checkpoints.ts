import { properties, readCheckpointHint, type Snapshot, writeCheckpoint } from '#delta/internal'
import type { Chore } from './chore.ts'

/** A checkpoint costs its size, so they are spaced to cost each commit about this many actions. */
const ACTIONS_PER_COMMIT = 100
/** Whoever opens the table reads the commits since the last checkpoint one by one. */
const MOST_COMMITS = 100

export function checkpoints(everyCommits: number | undefined): Chore {
  const last = { version: 0, actions: 0 }

  function isDue({ version, definition: { configuration } }: Snapshot): boolean {
    const { checkpointInterval } = properties
    const bySize = checkpointInterval.key in configuration ? 0 : last.actions / ACTIONS_PER_COMMIT
    const interval = everyCommits ?? Math.max(checkpointInterval(configuration), Math.min(bySize, MOST_COMMITS))
    return version - last.version >= interval
  }

  return {
    name: 'checkpoints',
    isBrief: true,
    async run({ snapshot, counts, signal }) {
      if (!isDue(snapshot)) return
      // Someone else may have written one. A hint past the table's end is not believed.
      const hinted = (await readCheckpointHint(snapshot.storage)) ?? 0
      if (hinted <= snapshot.version) last.version = Math.max(last.version, hinted)
      if (!isDue(snapshot)) return
      last.actions = await writeCheckpoint(snapshot, signal)
      last.version = snapshot.version
      counts.checkpoints++
    },
  }
}
