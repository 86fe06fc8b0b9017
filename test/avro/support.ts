import { onTestFinished } from 'vitest'
import { startRegistry } from './registry-server.ts'

export const record = (name, fields, more = {}) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) =>
    'default' in Object(type) ? { name, ...type } : { name, type },
  ),
  ...more,
})

/** A payload in Confluent's wire format. */
export function framed(id, payload) {
  const header = Buffer.alloc(5)
  header.writeInt32BE(id, 1)
  return Buffer.concat([header, Buffer.from(payload)])
}

export async function registryForTest(options?) {
  const registry = await startRegistry(options)
  onTestFinished(() => registry.close())
  return registry
}

export const prepare = (codec, request = {}) =>
  codec.prepare({ topic: 'orders', part: 'value', needs: [], signal: new AbortController().signal, ...request })

/** Decodes as an app does: after `prepare`. */
export async function decoded(codec, bytes) {
  await prepare(codec, { needs: [codec.needs?.(bytes) ?? []].flat() })
  return codec.decode(bytes)
}
