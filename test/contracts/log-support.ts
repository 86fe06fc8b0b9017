import { randomBytes } from 'node:crypto'
import {
  BatchWriter,
  decodeHeaders,
  encodedLength,
  encodeHeaders,
  headerEntries,
  type Log,
  RecordCursor,
} from '@millrace/core'
import { until } from '../support/until.ts'

export const never = new AbortController().signal
export const unique = (prefix) => `${prefix}-${randomBytes(5).toString('hex')}`
export const PLAIN = { compression: 'none' } as const

/** Each record is `[key, value]`, with `{ timestamp, headers }` as a third item if it needs them. */
export function batchOf(place, records) {
  const writer = new BatchWriter()
  for (const [key, value, { timestamp = Date.now(), headers = {} } = {}] of records) {
    writer.append({
      key,
      keyLength: encodedLength(key),
      value,
      valueLength: encodedLength(value),
      headers: encodeHeaders(headerEntries(headers)),
      timestamp,
    })
  }
  return writer.finish(place)
}

export function recordsOf(fetched) {
  const records = []
  for (const cursor = new RecordCursor(fetched); cursor.next(); ) {
    records.push({
      offset: cursor.offset,
      timestamp: cursor.timestamp,
      key: cursor.key()?.toString() ?? null,
      value: cursor.value()?.toString() ?? null,
      headers: { ...decodeHeaders(cursor.headers()) },
    })
  }
  return records
}

/** Creates a topic and gives its partitions, each fit for a batch or, with an offset, a fetch. */
export async function newTopic(log: Log, { name = unique('contract'), partitions = 1, settings = {} } = {}) {
  await log.createTopic({ name, partitions, settings })
  const [info] = await log.describeTopics([name])
  return Array.from({ length: partitions }, (_, partition) => ({ topic: name, partition, topicId: info.id }))
}

/** The committed records from an offset, by default the first, to the high watermark. */
export async function readAll(log: Log, place, { from = undefined, maxBytes = 1 << 20 } = {}) {
  const reader = log.reader({ maxBytes })
  try {
    const [end] = await log.highWatermarks([place])
    const records = []
    for (let offset = from ?? (await log.startOffsets([place]))[0]; offset < end; ) {
      const fetched = await reader.fetch({ ...place, offset }, never)
      for (const record of recordsOf(fetched)) records.push(record)
      offset = fetched.nextOffset
    }
    return records
  } finally {
    await reader.close()
  }
}

export const valuesIn = async (log: Log, place) => (await readAll(log, place)).map(({ value }) => value)

/** Joins as a member that takes every partition, and records what it is told. */
export function join(log: Log, places, { group = unique('group'), instanceId = unique('instance') } = {}) {
  const seen = { led: [], assignments: [], leases: [], errors: [], losses: 0, asked: 0 }
  const membership = log.joinGroup({
    group,
    instanceId,
    topics: [places[0].topic],
    sessionTimeoutMs: 10_000,
    subscription: async () => ({ owned: seen.assignments.at(-1)?.partitions ?? [], data: `ask ${++seen.asked} ✓` }),
    assign(members) {
      seen.led.push(members)
      return members.map(({ data }) => ({ partitions: places.map(({ partition }) => partition), data: `for ${data}` }))
    },
    onAssignment(assignment, lease) {
      seen.assignments.push(assignment)
      seen.leases.push(lease)
    },
    onLost: () => seen.losses++,
    onError: (error) => seen.errors.push(error),
  })
  return { group, instanceId, membership, seen, lease: () => until('an assignment', () => seen.leases[0]) }
}

export const transactional = (log: Log, transactionalId = unique('transactions')) =>
  log.transactionalProducer({ ...PLAIN, transactionalId, timeoutMs: 30_000 })

export const withCode = (code, rest = {}) => ({ name: 'MillraceError', code, ...rest })
