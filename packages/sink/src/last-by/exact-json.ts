import { asBuffer, isRecord } from '#delta/internal'

// JSON for the values of columns. What JSON lacks is an array that starts with a tag, and so, to tell them apart, is
// every array.

export function toExactJson(value: unknown): unknown {
  if (typeof value === 'bigint') return ['long', String(value)]
  if (typeof value === 'number') {
    if (Object.is(value, -0)) return ['float', '-0']
    return Number.isFinite(value) ? value : ['float', String(value)]
  }
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) return ['array', value.map(toExactJson)]
  if (value instanceof Uint8Array) return ['bytes', asBuffer(value).toString('base64')]
  if (value instanceof Map) return ['map', [...value].map((entry) => entry.map(toExactJson))]
  return withEachField(value, toExactJson)
}

export function fromExactJson(json: unknown): unknown {
  if (!Array.isArray(json)) return isRecord(json) ? withEachField(json, fromExactJson) : json
  const [tag, content] = json
  if (tag === 'long') return BigInt(content)
  if (tag === 'float') return Number(content)
  if (tag === 'array') return content.map(fromExactJson)
  if (tag === 'bytes') return Buffer.from(content, 'base64')
  if (tag === 'map') return new Map(content.map((entry: unknown[]) => entry.map(fromExactJson)))
  throw new Error(`${JSON.stringify(tag)} is no tag of a last-by record`)
}

function withEachField(object: object, change: (value: unknown) => unknown): Record<string, unknown> {
  // Each name is then the copy's own, so that assigning to "__proto__" sets a field like any other.
  const copy: Record<string, unknown> = { ...object }
  for (const name in copy) copy[name] = change(copy[name])
  return copy
}
