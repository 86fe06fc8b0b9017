import { preview } from '#core'

const DAY_MS = 86_400_000
const DAY_SECONDS = 86_400n
// The calendar repeats every 400 years, which brings any 64-bit time within the range of Date.
const CYCLE_DAYS = 146_097
const DATE = /^(\d{4}|[+-]\d{4,9})-(\d\d)-(\d\d)$/
const TIME = /^([01]\d|2[0-3]):([0-5]\d):([0-5]\d)(?:\.(\d{1,9}))?$/
const TIMESTAMP = /^([+-]?[\d-]{10,15})[T ]([\d:.]{8,18})(Z|([+-])([01]\d):([0-5]\d))?$/

/** How many digits a unit has after the second: milliseconds, microseconds or nanoseconds. */
export type Digits = 3 | 6 | 9

const PER_SECOND = { 3: 1000n, 6: 1_000_000n, 9: 1_000_000_000n }
const pad = (value: number | bigint, width = 2): string => String(value).padStart(width, '0')

export function dateText(days: number): string {
  const cycles = Math.floor(days / CYCLE_DAYS)
  const near = new Date((days - cycles * CYCLE_DAYS) * DAY_MS)
  const year = near.getUTCFullYear() + cycles * 400
  const sign = year < 0 ? '-' : year > 9999 ? '+' : ''
  return `${sign}${pad(Math.abs(year), 4)}-${pad(near.getUTCMonth() + 1)}-${pad(near.getUTCDate())}`
}

export function daysOf(value: unknown): number {
  if (value instanceof Date && value.getTime() % DAY_MS === 0) return value.getTime() / DAY_MS
  const match = typeof value === 'string' ? DATE.exec(value) : null
  if (match) {
    const cycles = Math.floor(Number(match[1]) / 400) - 5
    const month = Number(match[2]) - 1
    const near = new Date(Date.UTC(Number(match[1]) - cycles * 400, month, Number(match[3])))
    if (near.getUTCMonth() === month) return near.getTime() / DAY_MS + cycles * CYCLE_DAYS
  }
  throw new TypeError(`expected a date such as '2021-09-08', or a Date at midnight UTC, got ${preview(value)}`)
}

/** The end of the day, 24:00:00, is a time too: PostgreSQL has it. */
export function timeText(ticks: bigint, digits: Digits): string {
  const perSecond = PER_SECOND[digits]
  if (ticks < 0n || ticks > DAY_SECONDS * perSecond) throw new RangeError(`${ticks} is not a time of day`)
  const seconds = Number(ticks / perSecond)
  const clock = `${pad(Math.floor(seconds / 3600))}:${pad(Math.floor(seconds / 60) % 60)}:${pad(seconds % 60)}`
  return `${clock}.${pad(ticks % perSecond, digits)}`
}

export function timeTicks(value: unknown, digits: Digits): bigint {
  if (typeof value === 'string' && /^24:00:00(\.0+)?$/.test(value)) return DAY_SECONDS * PER_SECOND[digits]
  const match = typeof value === 'string' ? TIME.exec(value) : null
  if (!match) throw new TypeError(`expected a time such as '11:11:11.123', got ${preview(value)}`)
  const [, hours, minutes, seconds, fraction = ''] = match
  if (/[1-9]/.test(fraction.slice(digits))) {
    throw new RangeError(`${preview(value)} has more than ${digits} digits after the second`)
  }
  const whole = BigInt(Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds))
  return whole * PER_SECOND[digits] + BigInt(fraction.slice(0, digits).padEnd(digits, '0'))
}

export function timestampText(ticks: bigint, digits: Digits, zoned: boolean): string {
  const perDay = DAY_SECONDS * PER_SECOND[digits]
  const inDay = ((ticks % perDay) + perDay) % perDay
  return `${dateText(Number((ticks - inDay) / perDay))}T${timeText(inDay, digits)}${zoned ? 'Z' : ''}`
}

export function timestampTicks(value: unknown, digits: Digits, zoned: boolean): bigint {
  const perSecond = PER_SECOND[digits]
  if (zoned && value instanceof Date && !Number.isNaN(value.getTime())) {
    return BigInt(value.getTime()) * (perSecond / 1000n)
  }
  const match = typeof value === 'string' ? TIMESTAMP.exec(value) : null
  if (!match || (match[3] !== undefined) !== zoned) {
    const expected = zoned
      ? `a Date, or text with a zone such as '2021-09-08T11:11:11Z'`
      : `text without a zone such as '2021-09-08T11:11:11'`
    throw new TypeError(`expected ${expected}, got ${preview(value)}`)
  }
  const [, date, time, , sign, hours = 0, minutes = 0] = match
  const offset = BigInt((sign === '-' ? -60 : 60) * (Number(hours) * 60 + Number(minutes)))
  return (BigInt(daysOf(date)) * DAY_SECONDS - offset) * perSecond + timeTicks(time, digits)
}
