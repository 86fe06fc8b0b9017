import { rmSync } from 'node:fs'
import { join } from 'node:path'
import {
  abortable,
  BatchWriter,
  decodeHeaders,
  defaultSettings,
  encodedLength,
  MillraceApp,
  NO_HEADERS,
  RecordCursor,
  silentLogger,
} from '@millrace/core'
import { embeddedLog } from '@millrace/embedded'
import { kafkaLog } from '@millrace/kafka'
import { lockFolder, openLevelStore } from '@millrace/level'
import { Kafka, logLevel } from 'kafkajs'
import { createApp } from 'millrace'
import { describe, onTestFinished } from 'vitest'
import { brokers as sharedBrokers, uniqueName } from './kafka/shared-broker.ts'
import { tempFolder } from './temp.ts'
import { until } from './until.ts'

export const onKafka = process.env.MILLRACE_TEST_LOG === 'kafka'

/** A suite for whichever log this run uses. It is skipped when that is Kafka and there is no broker. */
export const describeOnLog = describe.skipIf(onKafka && !sharedBrokers)

/** One test's log, data folder and apps. All of it is stopped and removed when the test ends. */
export class World {
  readonly dataDir = tempFolder()
  readonly logLines = []
  readonly #brokers
  readonly #suffix = uniqueName('')
  readonly #logger = Object.fromEntries(
    ['debug', 'info', 'warn', 'error'].map((level) => [
      level,
      (fields, message) => {
        this.logLines.push({ level, fields, message })
        if (process.env.MILLRACE_TEST_VERBOSE) console.log(level, message)
      },
    ]),
  )

  constructor(brokers = onKafka ? sharedBrokers : undefined) {
    this.#brokers = brokers
  }

  /** A topic's or group's name that is this test's own. */
  name(base: string) {
    return base + this.#suffix
  }

  logged(pattern: RegExp) {
    return this.logLines.some(({ message }) => pattern.test(message))
  }

  app({ clientId = 'test', ...options } = {}) {
    const kafka = this.#brokers && { brokers: this.#brokers, clientId }
    return stoppedAtEnd(createApp({ kafka, dataDir: this.dataDir, partitions: 2, logger: this.#logger, ...options }))
  }

  /** An app on the same real parts, with the test's own code between it and them. */
  interceptedApp({
    log = (real) => real,
    store = (real) => real,
    dataDir = this.dataDir,
    instanceId = 'intercepted',
    clock = undefined,
    ...settings
  }) {
    const openBackend = async () => ({
      log: log(this.#openLog()),
      instanceId,
      openStore: async (path) => store(await openLevelStore(join(dataDir, 'stores', path), this.#logger), path),
      release: async () => {},
    })
    const all = { ...defaultSettings, partitions: 2, ...settings }
    return stoppedAtEnd(new MillraceApp({ settings: all, logger: this.#logger, openBackend, clock }))
  }

  /** One of several instances of an app, with a folder of its own. */
  instance(name: string, options = {}) {
    return this.app({ clientId: name, instanceId: name, dataDir: join(this.dataDir, name), ...options })
  }

  /** kafkajs's admin client, for what a Log cannot do. */
  async withAdmin(use) {
    const admin = new Kafka({ brokers: this.#brokers, logLevel: logLevel.NOTHING }).admin()
    await admin.connect()
    return use(admin).finally(() => admin.disconnect())
  }

  async deleteTopic(name: string) {
    await this.withAdmin((admin) => admin.deleteTopics({ topics: [name] }))
    await this.withLog((log) => until('the deletion', async () => !(await log.describeTopics([name]))[0]))
  }

  async recreateTopic(name: string, partitions: number, settings = {}) {
    await this.deleteTopic(name)
    await this.createTopic(name, partitions, settings)
  }

  deleteStores(dataDir = this.dataDir) {
    rmSync(join(dataDir, 'stores'), { recursive: true })
  }

  /** Direct access. The embedded log allows it only while no app runs. */
  async withLog(use) {
    const log = this.#openLog()
    await log.connect()
    try {
      return await use(log)
    } finally {
      await log.close()
    }
  }

  createTopic(name: string, partitions: number, settings = {}) {
    return this.withLog((log) => log.createTopic({ name, partitions, settings }))
  }

  /** Writes [key, value] pairs of strings, bytes or null to one partition, as one batch. */
  write(topic: string, partition: number, pairs) {
    return this.withLog((log) => log.producer({ compression: 'none' }).send(batchOf(topic, partition, pairs)))
  }

  /** Every committed record, by partition and then offset, with key and value as text. */
  read(topic: string) {
    return this.withLog(async (log) => {
      const [{ id: topicId, partitions }] = await log.describeTopics([topic])
      const reader = log.reader({ maxBytes: 1 << 22 })
      const records = []
      for (let partition = 0; partition < partitions; partition++) {
        let [offset] = await log.startOffsets([{ topic, partition }])
        const [end] = await log.highWatermarks([{ topic, partition }])
        while (offset < end) {
          const fetched = await reader.fetch({ topic, topicId, partition, offset }, new AbortController().signal)
          for (const cursor = new RecordCursor(fetched); cursor.next(); ) records.push(snapshotOf(cursor))
          offset = fetched.nextOffset
        }
      }
      return records
    })
  }

  #openLog() {
    return this.#brokers
      ? kafkaLog({ brokers: this.#brokers }, silentLogger)
      : embeddedLog({ folder: join(this.dataDir, 'log'), lock: lockFolder, logger: silentLogger })
  }
}

function stoppedAtEnd(app) {
  onTestFinished(async () => {
    await app.stop({ timeout: 2000 }).catch(() => {})
    await app.done.catch(() => {})
  })
  return app
}

function snapshotOf(cursor) {
  const { fetched, offset, timestamp } = cursor
  const [key, value] = [cursor.key(), cursor.value()].map((bytes) => bytes?.toString() ?? null)
  return { partition: fetched.partition, offset, timestamp, key, value, headers: decodeHeaders(cursor.headers()) }
}

export function batchOf(topic: string, partition: number, pairs) {
  const writer = new BatchWriter()
  for (const [key, value] of pairs) {
    const lengths = { keyLength: encodedLength(key), valueLength: encodedLength(value) }
    writer.append({ key, value, ...lengths, headers: NO_HEADERS, timestamp: Date.now() })
  }
  return writer.finish({ topic, partition })
}

/** The real object with some of its methods replaced. */
export function intercept(real, replacements) {
  return new Proxy(real, {
    get(target, name) {
      const member = replacements[name] ?? target[name]
      return typeof member === 'function' ? member.bind(target) : member
    },
  })
}

/** For `interceptedApp`: every transaction that has records goes through `around(commit, transaction)`. */
export const aroundCommits = (around) => (log) =>
  intercept(log, {
    async transactionalProducer(...args) {
      const producer = await log.transactionalProducer(...args)
      const commit = (transaction) =>
        transaction.batches.length > 0
          ? around(() => producer.commit(transaction), transaction)
          : producer.commit(transaction)
      return intercept(producer, { commit })
    },
  })

/** For `interceptedApp`: every fetch waits for `before(request)`. */
export const beforeFetches = (before) => (log) =>
  intercept(log, {
    reader(options) {
      const reader = log.reader(options)
      return intercept(reader, {
        async fetch(request, signal) {
          await abortable(Promise.resolve(before(request)), signal)
          return reader.fetch(request, signal)
        },
      })
    },
  })

export async function entriesOf(view, options?) {
  const entries = []
  for await (const { key, value } of view.range(options)) entries.push([key, value])
  return entries
}
