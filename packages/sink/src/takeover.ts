import { at } from '#core'
import type { Committer, Crew } from './committer.ts'
import { migrateRows } from './mirror/migration.ts'
import type { SinkParts } from './mode.ts'
import { NEEDS_REPAIR, type SinkPartition } from './partition.ts'
import { chooseStart, type Standing } from './start/choice.ts'
import { isOwnNote, readGroupOffset } from './start/group-offsets.ts'
import { outOfRange } from './start/refusals.ts'

/** An idle reader hears from the log about once a second, so a shorter absence than this cannot be told from none. */
const SHORTEST_ABSENCE_MS = 10_000

/** Only a table's topic holds every key, so only there does a key's absence mean that it was deleted. */
const mirrorsTable = ({ spec }: SinkParts): boolean => spec.mode === 'mirror' && spec.source.kind === 'table'

const tombstoneMs = ({ spec, host }: SinkParts): number => host.runtime.topic(spec.source.name).tombstoneMs

/** Whether a running mirror has been behind for so long that tombstones ahead of it may be gone. */
export function missedTombstones(parts: SinkParts, caughtUpAt: number, now: number): boolean {
  return mirrorsTable(parts) && now - caughtUpAt > Math.max(tombstoneMs(parts), SHORTEST_ABSENCE_MS)
}

/** Finds where a partition stands, and gives the offset to go on from. */
export async function takeOver(
  parts: SinkParts,
  crew: Crew,
  committer: Committer,
  owner: SinkPartition,
  signal: AbortSignal,
): Promise<number> {
  const { spec, target } = parts
  const { standing, next } = await crew.retry(signal, () => findStart(parts, crew, owner, signal))
  const { start, end, snapshot } = standing
  if (next === undefined && !mirrorsTable(parts)) requireNothingUnreadLost(parts, standing)
  // A mirror that is being rebuilt takes whatever the topic has.
  if (next === undefined || (spec.mode === 'mirror' && owner.written === -1)) return start
  if (next > end) throw outOfRange(parts, standing, next, `the partition now ends before that, at ${end}`)

  if (!mirrorsTable(parts)) {
    if (next < start) requireOnlyMarkersLost(parts, standing, next)
  } else if (owner.written !== undefined) {
    const caughtUpAt = target.marks.caughtUpAt(snapshot, owner.partition)
    const wasAway = next < end && owner.caughtUpAt - caughtUpAt > tombstoneMs(parts)
    if (wasAway || next < start || caughtUpAt === NEEDS_REPAIR) await committer.repair(owner, signal)
    else if (next < end) owner.caughtUpAt = caughtUpAt
    await migrateRows(parts, committer, owner, target.log?.snapshot, signal)
  }
  // A repair may have found a later commit of the former owner.
  return Math.max(next, (owner.written ?? -1) + 1, start)
}

/** One attempt. `next` is durable, unless it is `undefined` for the topic's start. */
async function findStart(parts: SinkParts, crew: Crew, owner: SinkPartition, signal: AbortSignal) {
  const { pins, known, deadLetters } = crew
  const { host, target } = parts
  const { log } = host.runtime
  const place = { topic: owner.topic, partition: owner.partition }
  const sent = await deadLetters?.recall(owner, signal)
  const snapshot = await target.latest()
  owner.written = target.marks.offset(snapshot, owner.partition)
  owner.caughtUpAt = Date.now()
  const [found, group, hasExpired] = await Promise.all([
    pins.read(snapshot, owner.partition),
    readGroupOffset(parts, owner.partition, signal),
    known.haveExpired(snapshot, owner.partition),
  ])
  // What is left of a partition's marks is older than what is gone.
  const stored = hasExpired ? undefined : found
  const firstPartitions = () => pins.firstPartitions(snapshot)
  const [starts, ends] = await Promise.all([log.startOffsets([place], signal), log.highWatermarks([place], signal)])
  const standing = {
    ...place,
    start: at(starts, 0),
    end: at(ends, 0),
    snapshot,
    stored,
    group,
    hasExpired,
    firstPartitions,
  }

  const chosen = await chooseStart(parts, standing, signal)
  signal.throwIfAborted()
  const isNew = chosen !== stored
  if (chosen && (isNew || (snapshot && !stored?.isInLog))) await pins.pin(owner, chosen, snapshot)
  await known.update()
  await deadLetters?.adopt(owner, sent)
  owner.origin = chosen?.origin ?? 0
  owner.end = Math.max(standing.end, isNew ? (chosen?.offset ?? 0) : 0)
  return { standing: { ...standing, end: owner.end }, next: chosen?.offset }
}

/** A partition without a row has no offset in the table. Only the group's says where the sink began to wait for one. */
function requireNothingUnreadLost(parts: SinkParts, standing: Standing): void {
  const { start, group } = standing
  if (group === undefined || group.offset >= start || !isOwnNote(parts, group.note)) return
  // A note from before there was a table would outlive the remedy, which is to delete the mirror.
  if (parts.spec.mode === 'mirror' && group.note?.tableId === undefined) return
  requireOnlyMarkersLost(parts, standing, group.offset)
}

/** The table's offset is that of a record. Only the group's says that markers alone came after it. */
function requireOnlyMarkersLost(parts: SinkParts, standing: Standing, next: number): void {
  const { topic, partition, start, group } = standing
  const passed = group && isOwnNote(parts, group.note) ? group.offset : 0
  if (passed < start) {
    throw outOfRange(
      parts,
      standing,
      next,
      `offsets ${Math.max(next, passed)} to ${start - 1} were deleted before it read them`,
    )
  }
  parts.host.runtime.logger.warn(
    { sink: parts.spec.name, topic, partition, from: next, to: start - 1 },
    "These offsets have left the topic. The sink's group had passed them without a row, so it goes on. If the Delta table was restored from a backup, it lacks them.",
  )
}
