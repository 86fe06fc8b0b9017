import avsc from 'avsc'
import { isObject, preview } from '#core'
import { Input } from '../binary/input.ts'
import { decimalOf, decimalText, twosComplement, unscaledOf } from './decimal.ts'
import { type Digits, dateText, daysOf, timestampText, timestampTicks, timeText, timeTicks } from './time.ts'

/** Converts between a value of the underlying type and what users see. Neither way loses a digit. */
export interface Logical {
  readonly attributes: { readonly logicalType: string; readonly precision?: number; readonly scale?: number }
  present(raw: unknown): unknown
  raw(value: unknown): unknown
}

type Conversion = Omit<Logical, 'attributes'>

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i
const DURATION_PARTS = ['months', 'days', 'milliseconds'] as const

const timestamp = (digits: Digits, zoned: boolean): Conversion => ({
  present: (raw) => timestampText(raw as bigint, digits, zoned),
  raw: (value) => timestampTicks(value, digits, zoned),
})

function checkedUuid(value: unknown): string {
  if (typeof value === 'string' && UUID.test(value)) return value
  throw new TypeError(`expected a UUID, got ${preview(value)}`)
}

const duration: Conversion = {
  present: (raw) => Object.fromEntries(DURATION_PARTS.map((part, at) => [part, (raw as Buffer).readUInt32LE(at * 4)])),
  raw(value) {
    const bytes = Buffer.alloc(12)
    for (const [at, part] of DURATION_PARTS.entries()) {
      const amount = isObject(value) ? value[part] : undefined
      if (typeof amount !== 'number' || amount >>> 0 !== amount) {
        throw new TypeError(`expected { months, days, milliseconds }, each from 0 to 2^32 - 1, got ${preview(value)}`)
      }
      bytes.writeUInt32LE(amount, at * 4)
    }
    return bytes
  },
}

const bigDecimal: Conversion = {
  present(raw) {
    const input = new Input(raw as Buffer)
    return decimalText(input.take(input.size()), input.int())
  },
  raw(value) {
    const { unscaled, scale } = decimalOf(value)
    const write = (type: string, part: unknown) => avsc.Type.forSchema(type).toBuffer(part)
    return Buffer.concat([write('bytes', twosComplement(unscaled)), write('int', scale)])
  },
}

/** By logical type and what it annotates. */
const CONVERSIONS = new Map<string, Conversion>([
  ['date int', { present: (raw) => dateText(raw as number), raw: daysOf }],
  [
    'time-millis int',
    { present: (raw) => timeText(BigInt(raw as number), 3), raw: (value) => Number(timeTicks(value, 3)) },
  ],
  ['time-micros long', { present: (raw) => timeText(raw as bigint, 6), raw: (value) => timeTicks(value, 6) }],
  ['timestamp-millis long', timestamp(3, true)],
  ['timestamp-micros long', timestamp(6, true)],
  ['timestamp-nanos long', timestamp(9, true)],
  ['local-timestamp-millis long', timestamp(3, false)],
  ['local-timestamp-micros long', timestamp(6, false)],
  ['local-timestamp-nanos long', timestamp(9, false)],
  ['uuid string', { present: (raw) => raw, raw: checkedUuid }],
  [
    'uuid fixed 16',
    {
      present: (raw) => (raw as Buffer).toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
      raw: (value) => Buffer.from(checkedUuid(value).replaceAll('-', ''), 'hex'),
    },
  ],
  ['duration fixed 12', duration],
  ['big-decimal bytes', bigDecimal],
])

/** Undefined for a logical type that is unknown or invalid: the specification says to use the underlying type. */
export function logicalFor(base: string, json: Readonly<Record<string, unknown>>): Logical | undefined {
  const { logicalType } = json
  if (typeof logicalType !== 'string') return undefined
  const size = base === 'fixed' ? Number(json.size) : undefined
  if (logicalType === 'decimal') return base === 'bytes' || base === 'fixed' ? decimal(json, size) : undefined
  const conversion = CONVERSIONS.get(size === undefined ? `${logicalType} ${base}` : `${logicalType} fixed ${size}`)
  return conversion && { attributes: { logicalType }, ...conversion }
}

function decimal(json: Readonly<Record<string, unknown>>, size: number | undefined): Logical | undefined {
  const { precision, scale = 0 } = json
  if (typeof precision !== 'number' || typeof scale !== 'number') return undefined
  const most = size === undefined ? Number.POSITIVE_INFINITY : Math.floor((size * 8 - 1) * Math.log10(2))
  const whole = Number.isInteger(precision) && Number.isInteger(scale)
  if (!whole || precision < 1 || precision > most || scale < 0 || scale > precision) return undefined
  return {
    attributes: { logicalType: 'decimal', precision, scale },
    present: (raw) => decimalText(raw as Buffer, scale),
    raw: (value) => twosComplement(unscaledOf(value, precision, scale), size),
  }
}
