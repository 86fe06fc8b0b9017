import { at, MillraceError } from '#core'
import type { Committer } from './committer.ts'
import type { SinkParts } from './mode.ts'
import { NEEDS_REPAIR, type SinkPartition } from './partition.ts'

/** An idle reader hears from the log about once a second, so a shorter absence than this cannot be told from none. */
const SHORTEST_ABSENCE_MS = 10_000

/** Only a table's topic holds every key, so only there does a key's absence mean that it was deleted. */
const mirrorsTable = ({ spec }: SinkParts): boolean => spec.mode === 'mirror' && spec.source.kind === 'table'

const tombstoneMs = ({ spec, host }: SinkParts): number => host.runtime.topic(spec.source.name).tombstoneMs

/** Whether a running mirror has been behind for so long that tombstones ahead of it may be gone. */
export function missedTombstones(parts: SinkParts, caughtUpAt: number, now: number): boolean {
  return mirrorsTable(parts) && now - caughtUpAt > Math.max(tombstoneMs(parts), SHORTEST_ABSENCE_MS)
}

/** Finds in the Delta log where a partition stands, and gives the offset to go on from. */
export async function takeOver(
  parts: SinkParts,
  committer: Committer,
  owner: SinkPartition,
  signal: AbortSignal,
): Promise<number> {
  const { spec, host, target } = parts
  const { log, logger } = host.runtime
  const place = { topic: owner.topic, partition: owner.partition }
  const snapshot = await committer.retrying(signal, () => target.latest())
  const now = Date.now()
  const [starts, ends] = await Promise.all([log.startOffsets([place], signal), log.highWatermarks([place], signal)])
  const [start, end] = [at(starts, 0), at(ends, 0)]
  owner.written = target.marks.offset(snapshot, owner.partition)
  owner.caughtUpAt = now
  if (owner.written === undefined || owner.written < 0) return start

  const next = owner.written + 1
  const outOfRange = (problem: string) => {
    const remedy =
      spec.mode === 'mirror' ? 'Delete the Delta table to rebuild it' : 'Give the sink another name to go on'
    const message = `Sink ${spec.name} has written ${owner.topic} partition ${owner.partition} up to offset ${owner.written}, but ${problem}. ${remedy} from the topic's first record.`
    return new MillraceError('OFFSET_OUT_OF_RANGE', message, { group: spec.name, ...place, offset: next })
  }
  if (next > end) throw outOfRange(`the partition now ends before that, at ${end}`)

  if (mirrorsTable(parts)) {
    const caughtUpAt = target.marks.caughtUpAt(snapshot, owner.partition)
    const wasAway = next < end && now - caughtUpAt > tombstoneMs(parts)
    if (wasAway || next < start || caughtUpAt === NEEDS_REPAIR) await committer.repair(owner, signal)
    else if (next < end) owner.caughtUpAt = caughtUpAt
  } else if (next < start) {
    // The table's offset is that of a row. Only the group's says that markers alone came after it.
    const [passed = 0] = await log.committedOffsets(spec.name, [place], signal)
    if (passed < start)
      throw outOfRange(`offsets ${Math.max(next, passed)} to ${start - 1} were deleted before it read them`)
    logger.warn(
      { sink: spec.name, ...place, from: next, to: start - 1 },
      "These offsets have left the topic. The sink's group had passed them without a row, so it goes on. If the Delta table was restored from a backup, it lacks them.",
    )
  }
  // A repair may have found a later commit of the former owner.
  return Math.max(owner.written + 1, start)
}
