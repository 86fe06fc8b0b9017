import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { basename, join } from 'node:path'
import { decodeHeaders, RecordCursor, silentLogger, workerPlan } from '@millrace/core'
import { embeddedLog } from '@millrace/embedded'
import { lockFolder } from '@millrace/level'
import { codec, createApp, stream, table } from 'millrace'
import { deltaSink } from 'millrace/sink'
import { expect, onTestFinished } from 'vitest'
import { unique } from '../contracts/log-support.ts'
import { readWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'

export const newStream = (value = codec.json(), options = {}) =>
  stream(unique('events'), value, { partitions: 3, ...options })
export const newTable = (value = codec.json(), options = {}) =>
  table(unique('state'), value, { partitions: 3, ...options })

export const upTo = (count) => Array.from({ length: count }, (_, index) => index)

const textOf = (row) =>
  JSON.stringify(Object.entries(row).sort(), (_, value) => (typeof value === 'bigint' ? `${value}n` : value))
export const sorted = (rows) =>
  rows
    .map((row) => [textOf(row), row])
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, row]) => row)

export async function expectRows(location, rows, storage = undefined) {
  expect(sorted(await readWithDeltaRs(location, { storage }))).toEqual(sorted(rows))
}

/** The actions of each commit. */
export function commitsOf(location) {
  const log = join(location, '_delta_log')
  const names = readdirSync(log).filter((name) => /^\d+\.json$/.test(name))
  return names.sort().map((name) =>
    readFileSync(join(log, name), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  )
}

export function liveFiles(location) {
  const files = new Map()
  for (const { add, remove } of commitsOf(location).flat()) {
    if (add) files.set(add.path, { ...add, rows: JSON.parse(add.stats).numRecords })
    if (remove) files.delete(remove.path)
  }
  return [...files.values()]
}

export function columnsOf(location) {
  const { metaData } = commitsOf(location)
    .flat()
    .findLast((action) => action.metaData)
  return Object.fromEntries(JSON.parse(metaData.schemaString).fields.map(({ name, type }) => [name, type.type ?? type]))
}

/** The same sink, whose `open(host)` is called by `intercept(open, host)`. */
function intercepted(sink, intercept) {
  const plans = () => sink[workerPlan]().map((plan) => ({ ...plan, open: (host) => intercept(plan.open, host) }))
  return intercept ? { ...sink, [workerPlan]: plans } : sink
}

/** A source, a Delta table and a data folder, on which apps are started one after another. */
export function rig(source, sinkOptions = {}, appOptions = {}) {
  const location = sinkOptions.location ?? join(tempFolder(), 'lake')
  const dataDir = appOptions.dataDir ?? tempFolder()
  const warnings = []
  const logger = { ...silentLogger, warn: (fields, message) => warnings.push({ ...fields, message }) }

  /** `sink: false` only emits. Nothing is committed by the clock unless a test asks for that. */
  async function start({ sink = {}, app: overrides = {}, from = source, intercept = undefined } = {}) {
    const app = createApp({ dataDir, logger, ...appOptions, ...overrides })
    const emitter = app.emitter(from)
    const events = []
    app.on('rebuild', (event) => events.push(event))
    const heard = { recordError: [], sinkCommit: [], sinkError: [] }
    for (const name in heard) app.on(name, (event) => heard[name].push(event))
    app.done.catch(() => {})
    onTestFinished(() => app.stop().catch(() => {}))
    const options = { location, name: source.name, flushIntervalMs: 3_600_000, ...sinkOptions, ...sink }
    if (sink) app.processor(intercepted(deltaSink(from, options), intercept))
    await app.start()
    /** A record without a value is a tombstone. */
    const emit = (records) =>
      Promise.all(records.map(([key, value]) => (value === undefined ? emitter.delete(key) : emitter.emit(key, value))))
    return {
      app,
      events,
      heard,
      emitter,
      emit,
      write: (records) => emit(records).then(() => app.drain()),
      counts: () => app.status().processors[0].counts,
    }
  }

  return {
    source,
    location,
    dataDir,
    warnings,
    start,
    /** Starts an app, has it write the records, and stops it. */
    async run(records = [], options = {}) {
      const running = await start(options)
      await running.write(records)
      await running.app.stop()
      return running
    },
    /** The error that stops an app which is given the records. */
    async failure(records = [], options = {}) {
      try {
        const { app, write } = await start(options)
        await write(records).catch(() => app.done)
      } catch (error) {
        return error
      }
      throw new Error('The app did not fail')
    },
    expectRows: (rows) => expectRows(location, rows),
    deleteStores: () => rmSync(join(dataDir, 'stores'), { recursive: true }),
  }
}

export function copyOf(folder) {
  const copy = tempFolder()
  cpSync(folder, copy, { recursive: true, filter: (path) => basename(path) !== '.lock' })
  return copy
}

/** What a mirror of records such as `['a', { n: 1 }]` must hold. */
export function mirrorOf(records) {
  return [...new Map(records)].filter(([, value]) => value !== undefined).map(([key, value]) => ({ key, ...value }))
}

/** Repeatable changes to `keys` keys, a tenth of them deletes. `n` tells every value from every other. */
export function changes(round, count, keys) {
  return upTo(count).map((index) => {
    const n = round * count + index
    const hash = Math.imul(n + 1, 0x9e3779b1) >>> 8
    return [`k${hash % keys}`, hash % 97 < 10 ? undefined : { n }]
  })
}

/** Records with the keys `k<from>` to before `k<to>`. */
export const numbered = (from, to) => upTo(to - from).map((index) => [`k${from + index}`, { n: from + index }])

export const rowsOf = (records) => records.map(([key, value]) => ({ key, ...value }))

/** Works on the log of an app that is not running. */
export async function withLog({ dataDir, source }, use) {
  const log = embeddedLog({ folder: join(dataDir, 'log'), lock: lockFolder, logger: silentLogger, cleanEveryMs: 5 })
  await log.connect()
  const [{ id, partitions }] = await log.describeTopics([source.name])
  const places = upTo(partitions).map((partition) => ({ topic: source.name, partition, topicId: id }))
  return use(log, places).finally(() => log.close())
}

/** The committed records of all partitions. */
export async function readTopic(log, topic) {
  const [{ id: topicId, partitions }] = await log.describeTopics([topic])
  const places = upTo(partitions).map((partition) => ({ topic, partition, topicId }))
  const reader = log.reader({ maxBytes: 2 ** 20 })
  const records = []
  for (const [partition, end] of (await log.highWatermarks(places)).entries()) {
    for (let offset = 0; offset < end; ) {
      const fetched = await reader.fetch({ ...places[partition], offset }, new AbortController().signal)
      for (const cursor = new RecordCursor(fetched); cursor.next(); ) {
        records.push({ key: cursor.key(), value: cursor.value(), headers: decodeHeaders(cursor.headers()) })
      }
      offset = fetched.nextOffset
    }
  }
  await reader.close()
  return records
}
