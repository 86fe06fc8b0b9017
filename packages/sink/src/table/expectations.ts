import { type AddFile, liveRowCount, type Snapshot } from '#delta/internal'
import type { SinkSpec } from '../options/spec.ts'
import { type Claim, claimsOn, type Marks } from './marks.ts'

export interface Expected {
  readonly spec: SinkSpec
  readonly topicId: string
  readonly partitions: number
  readonly marks: Marks
}

/** Why the sink must not write to the table as it is, with what to do about it. */
export function objectionTo(snapshot: Snapshot, expected: Expected): string | undefined {
  const claims = claimsOn(snapshot)
  const own = claims.find(({ sink }) => sink === expected.spec.name)
  const others = claims.filter((claim) => claim !== own)
  return (
    objectionToSettings(snapshot, expected.spec) ??
    (own && toOwnClaim(own, expected)) ??
    others.map((claim) => toOtherClaim(claim, own, expected)).find(Boolean) ??
    (expected.spec.mode === 'mirror' ? toRows(snapshot, own, expected) : undefined)
  )
}

export function objectionToSettings(
  { definition, partitionColumns }: Snapshot,
  { mode, partitionBy }: SinkSpec,
): string | undefined {
  if (partitionBy && partitionBy.join() !== partitionColumns.join()) {
    return `the table is partitioned by [${partitionColumns.join(', ')}], not by [${partitionBy.join(', ')}]. Change partitionBy, or use another location.`
  }
  if (mode === 'mirror' && definition.appendOnly) {
    return 'a mirror cannot keep a table that has delta.appendOnly on. Turn it off, or use another location.'
  }
  return undefined
}

function toOwnClaim(own: Claim, { spec, topicId, partitions }: Expected): string | undefined {
  const isMirror = spec.mode === 'mirror'
  if (own.mode !== spec.mode || own.topic !== spec.source.name) {
    return `a sink of this name has filled the table from ${own.topic} in ${own.mode} mode. Use another location.`
  }
  if (own.topicId !== topicId) {
    return isMirror
      ? `the table now follows another topic of this name (id ${own.topicId}, not ${topicId}). Start this instance again, and check that all instances use one cluster.`
      : `the topic was deleted and created again (its id was ${own.topicId} and is ${topicId}), so the table's offsets no longer apply. Give the sink another name to append the new topic from its start, or use another location.`
  }
  if (isMirror && own.partitions !== partitions) {
    return `the topic had ${own.partitions} partitions and has ${partitions}, so a key may be in two. Copy it to a new topic, and mirror that to a new location.`
  }
  return undefined
}

function toOtherClaim(other: Claim, own: Claim | undefined, { spec, topicId }: Expected): string | undefined {
  if (other.mode === 'mirror' || spec.mode === 'mirror') {
    return `sink ${other.sink} has filled the table from ${other.topic} in ${other.mode} mode, and a mirror shares its table with no one. If that is this sink, give it the name "${other.sink}" and that mode. Otherwise use another location.`
  }
  if (!own && spec.hasDefaultName && other.topic === spec.source.name && other.topicId === topicId) {
    return `the table already has this topic's rows from sink ${other.sink}. Give this sink the name "${other.sink}" to go on from there.`
  }
  return undefined
}

/** Compaction keeps the number of rows, and nearly everything else that others may do to a mirror changes it. */
function toRows(snapshot: Snapshot, own: Claim | undefined, { marks }: Expected): string | undefined {
  const files = snapshot.files()
  const found = files.reduce((total, file) => total + liveRows(file), 0)
  if (!own) {
    if (found === 0) return undefined
    return 'the table has rows from elsewhere, and a mirror must hold nothing but its topic. Use an empty location.'
  }
  const written = marks.rowCount(snapshot)
  if (Number.isNaN(found) || found === written) return undefined
  return `the table has ${found} rows where the mirror left ${written}, so someone else has added or deleted rows. Undo that, or delete the Delta table to rebuild it.`
}

const counted = new WeakMap<AddFile, number>()

/** NaN for a file without statistics. */
function liveRows(file: AddFile): number {
  let rows = counted.get(file)
  if (rows === undefined) {
    rows = liveRowCount(file) ?? Number.NaN
    counted.set(file, rows)
  }
  return rows
}
