import {
  type AddressedRecord,
  type AnyTopic,
  BatchQueue,
  Destination,
  decodeHeaders,
  type Fetched,
  gatherNeeds,
  isTopic,
  KeyFormat,
  type Log,
  type Logger,
  MillraceError,
  messageOf,
  needsOfFetched,
  Preparer,
  preview,
  provisionTopics,
  RecordCursor,
  recordError,
  type Settings,
  storedValueAt,
  TableFormat,
  type TopicFacts,
  type TopicUse,
} from '#core'
import { sharedMemoryLog } from '#embedded'
import type { OutputRecord } from './tester.ts'

/** The log in memory, as the test itself writes and reads it. */
export class Topics {
  readonly newLog = sharedMemoryLog((fetched) => this.#unreadOf(fetched.topic).push(fetched))
  readonly #log: Log = this.newLog()
  readonly #logger: Logger
  readonly #settings: Settings
  readonly #preparer: Preparer
  readonly #facts = new Map<string, TopicFacts>()
  readonly #unread = new Map<string, Fetched[]>()
  readonly #destinations = new Map<AnyTopic, Destination>()

  constructor(settings: Settings, logger: Logger) {
    this.#settings = settings
    this.#logger = logger
    this.#preparer = new Preparer(logger)
  }

  /** Also creates the tables that the groups only read, for whose writer an app would wait. */
  async provision(uses: readonly TopicUse[], signal: AbortSignal): Promise<void> {
    await this.#log.connect()
    const needs = gatherNeeds(uses).map((need) => ({ ...need, creatable: true }))
    const context = { log: this.#log, logger: this.#logger, settings: this.#settings }
    for (const [name, facts] of await provisionTopics(needs, context, signal)) this.#facts.set(name, facts)
  }

  /** Refuses a topic that no group uses: a test that wrote or read it would prove nothing. */
  factsOf(method: string, topic: AnyTopic): TopicFacts {
    if (!isTopic(topic)) {
      throw new MillraceError(
        'INVALID_ARGUMENT',
        `tester.${method}() takes a stream or a table, not ${preview(topic)}.`,
      )
    }
    const facts = this.#facts.get(topic.name)
    if (facts) return facts
    const known = [...this.#facts.keys()].sort().join(', ')
    const message = `tester.${method}(): none of the groups uses ${topic.name}. They use ${known}.`
    throw new MillraceError('INVALID_ARGUMENT', message, { topic: topic.name })
  }

  async destination(method: string, topic: AnyTopic, signal: AbortSignal): Promise<Destination> {
    const known = this.#destinations.get(topic)
    if (known) return known
    const destination = new Destination(topic, this.factsOf(method, topic))
    await this.#preparer.forUses([{ definition: topic, user: 'the test', role: 'write' }], signal)
    this.#destinations.set(topic, destination)
    return destination
  }

  /** In one turn of the event loop, so that the groups see all the records or none. */
  async write(records: readonly AddressedRecord[]): Promise<void> {
    const queues = new Map<string, BatchQueue>()
    for (const record of records) {
      const place = `${record.partition}/${record.destination.topic}`
      const queue = queues.get(place) ?? new BatchQueue(record.destination, record.partition)
      queues.set(place, queue)
      queue.append(record)
    }
    const producer = this.#log.producer({ compression: 'none' })
    const batches = [...queues.values()].flatMap((queue) => queue.take())
    await Promise.all(batches.map((batch) => producer.send(batch))).finally(() => producer.close())
  }

  async read(topic: AnyTopic, signal: AbortSignal): Promise<OutputRecord[]> {
    this.factsOf('read', topic)
    const unread = this.#unreadOf(topic.name)
    const taken = unread.splice(0)
    try {
      await this.#preparer.forUses([{ definition: topic, user: 'the test', role: 'read' }], signal)
      for (const fetched of taken) await this.#preparer.meet(topic, needsOfFetched(topic, fetched), signal)
      return taken.flatMap((fetched) => decode(topic, fetched))
    } catch (error) {
      // They can still be read with another codec.
      this.#unread.set(topic.name, [...taken, ...unread])
      throw error
    }
  }

  #unreadOf(topic: string): Fetched[] {
    const unread = this.#unread.get(topic) ?? []
    this.#unread.set(topic, unread)
    return unread
  }
}

function decode(topic: AnyTopic, fetched: Fetched): OutputRecord[] {
  const keys = new KeyFormat(topic.name, topic.key)
  const table = topic.kind === 'table' ? new TableFormat(topic) : undefined
  const records: OutputRecord[] = []
  for (const cursor = new RecordCursor(fetched); cursor.next(); ) {
    try {
      const key = cursor.keyLength < 0 ? null : keys.read(cursor)
      const bytes = table ? storedValueAt(cursor) : cursor.value()
      const value = bytes && (table ? table.fromBytes(keys.idOf(key), bytes) : topic.value.decode(Buffer.from(bytes)))
      const { timestamp, offset } = cursor
      records.push({
        key,
        value,
        timestamp,
        headers: decodeHeaders(cursor.headers()),
        partition: fetched.partition,
        offset,
      })
    } catch (cause) {
      throw recordError('DECODE_FAILED', `the test cannot decode it: ${messageOf(cause)}`, cursor, keys, { cause })
    }
  }
  return records
}
