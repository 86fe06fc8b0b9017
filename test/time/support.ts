import { BatchWriter, encodedLength, NO_HEADERS } from '@millrace/core'
import { codec, stream } from 'millrace'
import { intercept } from '../support/world.ts'

/** Gives whole numbers below a limit. */
export function seeded(seed: number) {
  let state = Math.imul(seed, 0x9e3779b1) | 1
  return (limit: number) => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return (state >>> 0) % limit
  }
}

/** A one-partition stream whose values carry their time in `at`. */
export const timedStream = (world, name: string) =>
  stream(world.name(name), codec.json(), { partitions: 1, timestamp: (value) => value.at })

/** Creates a one-partition topic and writes [key, value, timestamp] records to it, with values as JSON. */
export function fill(world, { name, kind }, records, batchSize = () => 1000) {
  return world.withLog(async (log) => {
    await log.createTopic({ name, partitions: 1, settings: kind === 'table' ? KEPT_WHOLE : { 'retention.ms': '-1' } })
    const producer = log.producer({ compression: 'none' })
    const sent = []
    for (let rest = records; rest.length > 0; ) {
      const writer = new BatchWriter()
      const size = batchSize()
      for (const [key, given, timestamp = Date.now()] of rest.slice(0, size)) {
        const value = given === null ? null : JSON.stringify(given)
        const lengths = { keyLength: encodedLength(key), valueLength: encodedLength(value) }
        writer.append({ key, value, ...lengths, headers: NO_HEADERS, timestamp })
      }
      sent.push(producer.send(writer.finish({ topic: name, partition: 0 })))
      rest = rest.slice(size)
    }
    await Promise.all(sent)
  })
}

const KEPT_WHOLE = { 'cleanup.policy': 'compact' }

/** For `interceptedApp`: responses of at most this many bytes, or one batch. */
export const smallFetches = (maxBytes: number) => (log) => intercept(log, { reader: () => log.reader({ maxBytes }) })

export const valuesOf = async (world, topic) => (await world.read(topic.name)).map(({ value }) => JSON.parse(value))

export const committedOffsets = (world, definition, inputs) =>
  world.withLog((log) =>
    log.committedOffsets(
      definition.name,
      inputs.map(({ name }) => ({ topic: name, partition: 0 })),
    ),
  )

export const countsOf = (app) => app.status().processors[0].counts
