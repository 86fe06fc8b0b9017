import { createHash } from 'node:crypto'
import { MillraceError, messageOf, preview, type TopicPartition, wholeNumber } from '#core'
import { openLog, type Snapshot } from '#delta/internal'
import { isDeltaError, sinkFailed } from '../errors.ts'
import type { SinkParts } from '../mode.ts'
import { isStartPoint, type StartPoint, type StartTable } from '../options/flow.ts'
import { dropsOldTxns } from '../table/known-marks.ts'
import { claimsOn, offsetsOf } from '../table/marks.ts'
import { type GroupOffset, isOwnNote, topicIdOf } from './group-offsets.ts'
import type { Start } from './pins.ts'
import { expired, lostByGroup } from './refusals.ts'

/** What is known of a partition when it is taken over. */
export interface Standing extends TopicPartition {
  /** The offsets that the topic has, from `start` to before `end`. */
  readonly start: number
  readonly end: number
  readonly snapshot: Snapshot | undefined
  readonly stored: Start | undefined
  readonly group: GroupOffset | undefined
  /** Whether the table once said where the partition stands, and no longer does. */
  readonly hasExpired: boolean
  firstPartitions(): Promise<number | undefined>
}

const originOf = (...setting: unknown[]): number =>
  createHash('sha256').update(JSON.stringify(setting)).digest().readUIntBE(0, 6)

const EARLIEST = originOf('earliest')

/** Gives `standing.stored` itself to go on from there, and `undefined` for the topic's start, which needs no pin. */
export async function chooseStart(
  parts: SinkParts,
  standing: Standing,
  signal: AbortSignal,
): Promise<Start | undefined> {
  const { resumeFrom, consumerGroup, commitOffsets } = parts.spec
  const { stored, group } = standing
  if (stored && resumeFrom.includes('table')) return stored
  if (group && (resumeFrom.includes('group') || (resumeFrom.includes('table') && mayHaveExpired(parts, standing)))) {
    // The sink's own offset may be a commit behind the table's.
    if (stored && isOwnNote(parts, group.note)) return stored
    if (mayResume(parts, standing, group)) {
      const start = { offset: nextAfter(standing, group), origin: originOf('group', group.offset) }
      // Without commits, the group's offset stays where it was found.
      if (!commitOffsets && stored?.origin === start.origin) return stored
      return inRange(
        parts,
        standing,
        start,
        `consumer group ${consumerGroup}`,
        "Reset the group's offsets, or set resumeFrom: ['table']",
      )
    }
  }
  if (standing.hasExpired) throw expired(parts, standing)
  const { point, origin } = await askStartAt(parts, standing)
  if (stored?.origin === origin) return stored
  if (stored && resumeFrom.includes('group')) throw lostByGroup(parts, standing, stored)
  if (origin === EARLIEST && resumeFrom.includes('table')) return undefined
  const offset = await offsetOf(parts, standing, point, signal)
  return inRange(parts, standing, { offset, origin }, 'startAt', 'Change startAt')
}

/** A sink's offset says what one table holds. Any other table would lack the rows before it. */
function mayResume(parts: SinkParts, standing: Standing, { note }: GroupOffset): boolean {
  const { snapshot } = standing
  if (note === undefined) return true
  if (snapshot === undefined || note.tableId !== snapshot.id || note.topicId !== topicIdOf(parts)) return false
  // Under its own name the table would have the offset too, unless that has expired.
  return note.sink !== parts.spec.name || mayHaveExpired(parts, standing)
}

/** A sink that had the group under another name may have died between its commit to the table and that to the group. */
function nextAfter({ snapshot, partition }: Standing, { offset, note }: GroupOffset): number {
  const written = snapshot && note && offsetsOf(snapshot, note.sink).get(partition)
  return Math.max(offset, (written ?? -1) + 1)
}

/** Whether the table may have dropped the offset that the sink's own note stands in for. A mirror needs more than that. */
function mayHaveExpired(parts: SinkParts, { snapshot, group, hasExpired }: Standing): boolean {
  return (hasExpired || dropsOldTxns(snapshot)) && parts.spec.mode === 'append' && isOwnNote(parts, group?.note)
}

async function askStartAt(parts: SinkParts, { topic, partition, stored }: Standing) {
  const { spec } = parts
  const { startAt } = spec
  if (isStartPoint(startAt)) return { point: startAt, origin: originOf(startAt) }
  if (typeof startAt === 'object') {
    const origin = originOf('table', startAt.name)
    return { point: stored?.origin === origin ? stored.offset : await offsetInTable(parts, startAt, partition), origin }
  }
  const refuse = (problem: string, cause?: unknown) =>
    sinkFailed(spec, `for partition ${partition}, startAt ${problem}`, cause)
  const point = await (async () => startAt({ topic, partition }))().catch((error) => {
    throw refuse(`threw: ${messageOf(error)}`, error)
  })
  if (isStartPoint(point) || wholeNumber(0).test(point)) return { point, origin: originOf(point) }
  throw refuse(`gave ${preview(point)}. It must give an offset, "earliest", "latest" or a Date.`)
}

async function offsetOf(
  { host }: SinkParts,
  standing: Standing,
  point: StartPoint | number,
  signal: AbortSignal,
): Promise<number> {
  const { topic, partition, start, end } = standing
  if (typeof point === 'number') return point
  if (point instanceof Date)
    return (await host.runtime.log.offsetsAt(point.getTime(), [{ topic, partition }], signal))[0] ?? end
  if (point === 'earliest') return start
  if (standing.stored) return end
  // All records of a partition that was added later are newer than the sink's start.
  return partition >= ((await standing.firstPartitions()) ?? Number.POSITIVE_INFINITY) ? start : end
}

async function offsetInTable(
  parts: SinkParts,
  { location, name, storage }: StartTable,
  partition: number,
): Promise<number | 'earliest'> {
  const { spec } = parts
  const refuse = (problem: string) => sinkFailed(spec, `startAt names ${location}, but ${problem}`)
  const { snapshot } = await openLog(location, { storage: storage ?? spec.storage }).catch((error) => {
    throw isDeltaError(error, 'TABLE_NOT_FOUND') ? refuse('there is no Delta table. Check the location.') : error
  })
  const claims = claimsOn(snapshot).filter(({ sink, topic }) => (name ? sink === name : topic === spec.source.name))
  const [claim, another] = claims
  const sink = name ?? claim?.sink
  if (sink === undefined || another)
    throw refuse(`${claims.length} sinks have filled it from this topic. Add the name of the sink or app id to follow.`)
  if (claim && claim.topicId !== topicIdOf(parts)) {
    throw refuse(`its offsets are those of another topic (${claim.topic}, id ${claim.topicId}). Change startAt.`)
  }
  const offsets = offsetsOf(snapshot, sink)
  if (offsets.size === 0 && !claim) throw refuse(`it has no txn action named ${sink}-<partition>. Check the name.`)
  const written = offsets.get(partition)
  return written === undefined ? 'earliest' : written + 1
}

async function inRange(
  { spec, host }: SinkParts,
  { topic, partition, start }: Standing,
  chosen: Start,
  by: string,
  remedy: string,
): Promise<Start> {
  const { offset } = chosen
  // Read afresh, because the offset may have been looked up after the standing was.
  const [end = 0] = await host.runtime.log.highWatermarks([{ topic, partition }], host.runtime.signal)
  if (offset >= start && offset <= end) return chosen
  const problem =
    offset < start
      ? `offsets ${offset} to ${start - 1} have been deleted`
      : `the partition ends at ${end}. The topic may have been created again`
  const message = `Sink ${spec.name} is to start ${topic} partition ${partition} at offset ${offset}, as ${by} says, but ${problem}. ${remedy}.`
  throw new MillraceError('OFFSET_OUT_OF_RANGE', message, { group: spec.name, topic, partition, offset })
}
