import {
  type AddressedRecord,
  type AnyTopic,
  anObject,
  checkOptions,
  type Destination,
  type EmitOptions,
  encodeAhead,
  encodeHeaders,
  headerEntries,
  isObject,
  MillraceError,
  preview,
  type Rule,
  rule,
  wholeNumber,
} from '#core'
import type { RawOptions } from './tester.ts'

export const epochMs = (time: number | Date): number => (typeof time === 'number' ? time : time.getTime())

/** The last moment that a Date can hold. */
export const aDuration = wholeNumber(0, 8.64e15)
export const aTime = rule('a Date or whole milliseconds since 1970', (value) =>
  aDuration.test(value instanceof Date ? value.getTime() : value),
)
const someBytes = rule(
  'bytes, a string or null',
  (value) => value === null || typeof value === 'string' || value instanceof Uint8Array,
)

export function checkArgument(method: string, value: unknown, { expected, test }: Rule): void {
  if (test(value)) return
  throw new MillraceError('INVALID_ARGUMENT', `tester.${method}() takes ${expected}, not ${preview(value)}.`)
}

export function pairsOf(entries: unknown): (readonly unknown[])[] {
  const isPair = (entry: unknown) => Array.isArray(entry) && entry.length === 2
  const expected = 'an object, a Map or an array of [key, value]'
  checkArgument(
    'seed',
    entries,
    rule(expected, (value) => isObject(value) || Array.isArray(value)),
  )
  const given = entries as object
  const pairs = Symbol.iterator in given ? [...(given as Iterable<unknown[]>)] : Object.entries(given)
  for (const pair of pairs) checkArgument('seed', pair, rule(expected, isPair))
  return pairs
}

/** Encodes at once, as an emitter does, since the test may change the value before the record's turn. */
export function typedRecord(
  topic: AnyTopic,
  key: unknown,
  value: unknown,
  options: EmitOptions | undefined,
): (destination: Destination, now: number) => AddressedRecord {
  const isStamped = options?.timestamp !== undefined
  try {
    const make = encodeAhead(topic, (destination) => destination.record(key, value, options, 0))
    return (destination, now) => (isStamped ? make(destination) : { ...make(destination), timestamp: now })
  } catch (error) {
    return () => {
      throw error
    }
  }
}

export function rawRecord(
  destination: Destination,
  key: Uint8Array | string | null,
  value: Uint8Array | string | null,
  options: RawOptions,
  now: number,
): AddressedRecord {
  for (const bytes of [key, value]) checkArgument('sendRaw', bytes, someBytes)
  const aPartition = wholeNumber(0, destination.facts.partitions - 1)
  checkOptions('tester.sendRaw', options, { headers: anObject, timestamp: aTime, partition: aPartition })
  const { headers = {}, timestamp = now, partition } = options
  return destination.encoded(key, value, encodeHeaders(headerEntries(headers)), epochMs(timestamp), partition)
}
