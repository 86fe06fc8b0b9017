import { stringify } from 'lossless-json'
import type { Codec } from 'millrace'
import type { SchemaRegistry } from 'millrace/avro'
import { parseExactJson } from 'millrace/sink'

/** The converter that Kafka Connect was given. `json-envelope` is JsonConverter with schemas.enable=true. */
export type Format = { name: 'json' | 'json-envelope' } | { name: 'avro'; registry: SchemaRegistry }

const utf8 = new TextDecoder('utf-8', { fatal: true })

/** For a key or a value. No schema is given, so each Avro message is decoded as it was written. */
export function codecFor<T>(format: Format): Codec<T> {
  if (format.name === 'avro') return format.registry.avro<T>()
  const wrapped = format.name === 'json-envelope'
  return {
    encode: (value) => Buffer.from(stringify(wrapped ? { schema: null, payload: value } : value) ?? ''),
    decode(bytes) {
      // JSON.parse would round a bigint column, and make one key of two.
      const json = parseExactJson(utf8.decode(bytes))
      if (!wrapped) return json as T
      if (typeof json === 'object' && json !== null && 'payload' in json) return json.payload as T
      throw new Error('it has no payload. Is schemas.enable false?')
    },
  }
}
