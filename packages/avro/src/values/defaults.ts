import { isObject, preview } from '#core'
import { branchName, isTagged, logicalOf, type Type } from '../schema/model.ts'

const NO_FIT = Symbol('no fit')

/** A field's default, from the schema's JSON to a fresh value as decoding gives it. `bare` leaves unions untagged. */
export function defaultValue(type: Type, json: unknown, bare = false): unknown {
  const value = convert(type, json, bare)
  if (value === NO_FIT) throw new TypeError(`the default ${preview(json)} is not of type ${branchName(type)}`)
  return value
}

function convert(type: Type, json: unknown, bare: boolean): unknown {
  const raw = rawValue(type, json, bare)
  const logical = logicalOf(type)
  return logical && raw !== NO_FIT ? logical.present(raw) : raw
}

function rawValue(type: Type, json: unknown, bare: boolean): unknown {
  switch (type.type) {
    case 'null':
      return json === null ? null : NO_FIT
    case 'boolean':
      return typeof json === 'boolean' ? json : NO_FIT
    case 'string':
      return typeof json === 'string' ? json : NO_FIT
    case 'int':
      return typeof json === 'number' && (json | 0) === json ? json : NO_FIT
    case 'long':
      return typeof json === 'bigint' || Number.isSafeInteger(json) ? BigInt(json as number) : NO_FIT
    case 'float':
    case 'double': {
      const isNumber = typeof json === 'number' || typeof json === 'bigint' || /^(NaN|-?Infinity)$/.test(String(json))
      if (!isNumber) return NO_FIT
      return type.type === 'float' ? Math.fround(Number(json)) : Number(json)
    }
    case 'bytes':
      return typeof json === 'string' ? Buffer.from(json, 'latin1') : NO_FIT
    case 'fixed':
      return typeof json === 'string' && json.length === type.size ? Buffer.from(json, 'latin1') : NO_FIT
    case 'enum':
      return type.symbols.find((symbol) => symbol === json) ?? NO_FIT
    case 'array': {
      const items = Array.isArray(json) ? json.map((item) => convert(type.items, item, bare)) : [NO_FIT]
      return items.includes(NO_FIT) ? NO_FIT : items
    }
    case 'map':
      if (!isObject(json)) return NO_FIT
      return objectOf(Object.entries(json).map(([key, item]) => [key, convert(type.items, item, bare)]))
    case 'record':
      if (!isObject(json)) return NO_FIT
      return objectOf(
        type.fields.map((field) => [
          field.name,
          convert(field.type, Object.hasOwn(json, field.name) ? json[field.name] : field.default, bare),
        ]),
      )
    case 'union':
      for (const branch of type.branches) {
        const value = convert(branch, json, bare)
        if (value !== NO_FIT) return value === null || bare || !isTagged(type) ? value : { [branchName(branch)]: value }
      }
      return NO_FIT
  }
}

const objectOf = (entries: [string, unknown][]): unknown =>
  entries.some(([, value]) => value === NO_FIT) ? NO_FIT : Object.fromEntries(entries)
