import { type Whole, whole } from './stored.ts'

const DAY_MS = 86_400_000
const DAY_MICROS = 86_400_000_000n
const DAYS_IN_400_YEARS = 146_097
const DATE = /^([+-]\d{4,7}|\d{4})-(\d\d?)-(\d\d?)$/
// After an offset, Go and Java also write the zone's name, which in Go may itself be an offset.
const TIMESTAMP =
  /^([+-]\d{4,6}|\d{4})-(\d\d)-(\d\d)(?:[Tt ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?(?:(?:([Zz]|UTC|GMT)|([+-])(\d\d)(?::?(\d\d))?(?: [A-Z]{3,5}| [+-]\d\d(?:\d\d)?)?)(?:\[[\w/+:-]{1,64}\])?)?)?$/

// The calendar repeats every 400 years, which keeps any year within the range of Date.
function daysOf(year: number, month: number, day: number): number | undefined {
  const cycles = Math.floor(year / 400) - 5
  const near = year - cycles * 400
  const time = Date.UTC(near, month - 1, day)
  if (month < 1 || month > 12 || day < 1 || (day > 28 && time >= Date.UTC(near, month, 1))) return undefined
  return time / DAY_MS + cycles * DAYS_IN_400_YEARS
}

export function civilDate(days: number): { year: number; month: number; day: number } {
  const cycles = Math.floor(days / DAYS_IN_400_YEARS)
  const date = new Date((days - cycles * DAYS_IN_400_YEARS) * DAY_MS)
  return { year: date.getUTCFullYear() + cycles * 400, month: date.getUTCMonth() + 1, day: date.getUTCDate() }
}

export function parseDate(text: string): number | undefined {
  const match = DATE.exec(text)
  return match ? daysOf(Number(match[1]), Number(match[2]), Number(match[3])) : undefined
}

/** Reads ISO 8601 or SQL text, as UTC where it has no zone. Digits past the microsecond are cut. */
export function parseTimestamp(text: string): { micros: Whole; zoned: boolean } | undefined {
  const match = TIMESTAMP.exec(text)
  if (!match) return undefined
  const days = daysOf(Number(match[1]), Number(match[2]), Number(match[3]))
  const hour = Number(match[4] ?? 0)
  const minute = Number(match[5] ?? 0)
  const second = Number(match[6] ?? 0)
  const zoneMinute = Number(match[11] ?? 0)
  const zone = Number(match[10] ?? 0) * 60 + zoneMinute
  if (days === undefined || hour > 23 || minute > 59 || second > 59 || zoneMinute > 59 || zone > 1080) return undefined
  const seconds = (hour * 60 + minute - (match[9] === '-' ? -zone : zone)) * 60 + second
  const fraction = match[7] ? Number(match[7].padEnd(6, '0').slice(0, 6)) : 0
  return { micros: joinMicros(days, seconds * 1e6 + fraction), zoned: match[8] !== undefined || match[9] !== undefined }
}

/** What is wrong with text that `parseTimestamp` refuses, to go before a word on what is expected. */
export function whyNoTimestamp(text: string): string {
  if (TIMESTAMP.test(text)) return 'there is no such date, time or offset; '
  if (/^\d\d?[/.-]\d\d?[/.-]\d\d/.test(text)) return 'it is ambiguous, as the day or the month may come first; '
  if (/^-?\d+(\.\d+)?$/.test(text)) return 'it is ambiguous, as a number does not say its unit; '
  if (/:\d\d[.,]\d{10}/.test(text)) return 'it has more than 9 fractional digits; '
  if (/:\d\d([.,]\d{1,9})? ?([A-Z]{3,5}|\[?[A-Za-z]+\/[\w/]+\]?)$/.test(text)) {
    return "it is ambiguous, as a zone's name can stand for several offsets; "
  }
  return ''
}

export function joinMicros(days: number, micros: number): Whole {
  return Math.abs(days) < 100_000 ? days * 86_400e6 + micros : whole(BigInt(days) * DAY_MICROS + BigInt(micros))
}

export function splitMicros(value: Whole): { days: number; micros: number } {
  const rest = typeof value === 'number' ? value % 86_400e6 : Number(value % DAY_MICROS)
  const days = typeof value === 'number' ? (value - rest) / 86_400e6 : Number(value / DAY_MICROS)
  return rest < 0 ? { days: days - 1, micros: rest + 86_400e6 } : { days, micros: rest }
}

const pad = (value: number, width = 2) => String(Math.floor(value)).padStart(width, '0')

export function formatDate(days: number): string {
  const { year, month, day } = civilDate(days)
  return `${year < 0 ? '-' : year > 9999 ? '+' : ''}${pad(Math.abs(year), 4)}-${pad(month)}-${pad(day)}`
}

/** ISO 8601 with six fractional digits and no zone. */
export function formatTimestamp(value: Whole): string {
  const { days, micros } = splitMicros(value)
  const clock = `${pad(micros / 3600e6)}:${pad((micros / 60e6) % 60)}:${pad((micros / 1e6) % 60)}`
  return `${formatDate(days)}T${clock}.${pad(micros % 1e6, 6)}`
}
