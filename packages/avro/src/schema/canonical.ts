import type { Type } from './model.ts'

/** The specification's Parsing Canonical Form, as JSON: all that decides the bytes, and nothing else. */
export function canonicalForm(type: Type, defined = new Set<Type>()): unknown {
  if ('name' in type && defined.has(type)) return type.name
  defined.add(type)
  const inner = (part: Type) => canonicalForm(part, defined)
  switch (type.type) {
    case 'record':
      return {
        name: type.name,
        type: 'record',
        fields: type.fields.map((field) => ({ name: field.name, type: inner(field.type) })),
      }
    case 'enum':
      return { name: type.name, type: 'enum', symbols: type.symbols }
    case 'fixed':
      return { name: type.name, type: 'fixed', size: type.size }
    case 'array':
      return { type: 'array', items: inner(type.items) }
    case 'map':
      return { type: 'map', values: inner(type.items) }
    case 'union':
      return type.branches.map(inner)
    default:
      return type.type
  }
}

const POLYNOMIAL = 0xc15d213aa4d7a795n

/** CRC-64-AVRO of the canonical form, little-endian. avsc offers only the hashes that Node has. */
export function fingerprint(type: Type): Buffer {
  let crc = POLYNOMIAL
  for (const byte of Buffer.from(JSON.stringify(canonicalForm(type)))) {
    crc ^= BigInt(byte)
    for (let bit = 0; bit < 8; bit++) crc = crc & 1n ? (crc >> 1n) ^ POLYNOMIAL : crc >> 1n
  }
  const bytes = Buffer.alloc(8)
  bytes.writeBigUInt64LE(crc)
  return bytes
}
