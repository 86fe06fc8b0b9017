// Stands in for Kafka Connect: writes recorded events to the topic, as each converter would.
import { readFileSync } from 'node:fs'
import { type App, type Codec, codec, stream } from 'millrace'
import { avro } from 'millrace/avro'
import type { Format } from './formats.ts'

/** One key or value: JsonConverter's text without the envelope, and Avro's bytes in base64. */
interface Recorded {
  json: string
  avro: string
}

interface Schemas {
  connect: string
  avro: string
}

interface Recording {
  keySchemas: Schemas
  valueSchemas: Schemas
  events: { key: Recorded; value: Recorded | null }[]
}

function converter(format: Format, schemas: Schemas): Codec<Recorded> {
  const decode = (): never => {
    throw new Error('the replay only writes')
  }
  if (format.name !== 'avro') {
    const wrap = (json: string) => (format.name === 'json' ? json : `{"schema":${schemas.connect},"payload":${json}}`)
    return { encode: ({ json }) => Buffer.from(wrap(json)), decode }
  }
  const plain = avro.plain(schemas.avro)
  const { encode, prepare } = format.registry.avro({ schema: schemas.avro })
  return { encode: (recorded) => encode(plain.decode(Buffer.from(recorded.avro, 'base64'))), decode, prepare }
}

/** Call it before the app starts, and what it returns after. That gives the number of events. */
export function replayer(app: App, topic: string, format: Format): () => Promise<number> {
  const recording: Recording = JSON.parse(readFileSync(new URL('recording.json', import.meta.url), 'utf8'))
  const key = converter(format, recording.keySchemas)
  const emitter = app.emitter(stream(topic, codec.nullable(converter(format, recording.valueSchemas)), { key }))
  return async () => (await Promise.all(recording.events.map((event) => emitter.emit(event.key, event.value)))).length
}
