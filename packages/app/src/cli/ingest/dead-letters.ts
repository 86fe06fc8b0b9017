import type { DataType, Row, StructType } from '#delta'
import { field, getOwn, isRecord, struct } from '#delta/internal'
import type { DeadLetter } from '#sink'
import { coercer } from './coercions.ts'
import type { Format } from './formats.ts'
import { applyTransforms, setPath, type Transform } from './transforms/transforms.ts'

/** The first four are kafka-delta-ingest's. A table need not have the others. */
const COLUMNS = {
  base64_bytes: 'string',
  json_string: 'string',
  error: 'string',
  timestamp: 'timestamp',
  base64_key: 'string',
  kafka_topic: 'string',
  kafka_partition: 'integer',
  kafka_offset: 'long',
} as const

const SAMPLE = { topic: 't', partition: 0, offset: 0, timestamp: 0 }

/** For a missing table. What the transforms give for a sample letter chooses the types of their columns. */
export function deadLetterSchema(transforms: readonly Transform[]): StructType {
  const sample = { base64_bytes: '', json_string: '', error: '', timestamp: 0n, ...placeOf(SAMPLE) }
  const added: Row = {}
  for (const { path, read } of transforms) setPath(added, path, attempt(() => read(sample, SAMPLE)) ?? '')
  const own = Object.entries(COLUMNS).map(([name, type]) => field(name, type))
  return struct([...own, ...structOf(added).fields.filter(({ name }) => !Object.hasOwn(COLUMNS, name))])
}

const structOf = (row: Row): StructType => struct(Object.entries(row).map(([name, item]) => field(name, typeOf(item))))

function typeOf(value: unknown): DataType {
  if (isRecord(value) && Object.keys(value).length > 0) return structOf(value)
  if (typeof value === 'bigint') return 'long'
  if (typeof value === 'number') return 'double'
  return typeof value === 'boolean' ? 'boolean' : 'string'
}

export function deadLetterShaper(format: Format, transforms: readonly Transform[]) {
  const coerce = coercer()
  return (letter: DeadLetter, schema: StructType): Row => {
    const { key, value, error } = letter
    const has = (column: string) => schema.fields.some(({ name }) => name === column)
    const json = value && has('json_string') ? attempt(() => format.asJson(value)) : undefined
    if (json === undefined && !has('base64_bytes')) {
      throw new Error('the dead-letter table has no column base64_bytes to keep the message in. Add it, as a string')
    }
    const fields = {
      base64_bytes: json === undefined ? (value?.toString('base64') ?? null) : null,
      json_string: json ?? null,
      error: error.message.toWellFormed(),
      timestamp: BigInt(Date.now()) * 1000n,
      base64_key: key?.toString('base64') ?? null,
      ...placeOf(letter),
    }
    const row = coerce(applyTransforms(transforms, fields, letter), schema)
    return Object.fromEntries(schema.fields.map(({ name }) => [name, getOwn(row, name)]))
  }
}

const placeOf = ({ topic, partition, offset }: Pick<DeadLetter, 'topic' | 'partition' | 'offset'>) => ({
  kafka_topic: topic,
  kafka_partition: BigInt(partition),
  kafka_offset: BigInt(offset),
})

function attempt<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}
