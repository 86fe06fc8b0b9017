import { type DataType, isFloating, isIntegral, typeName } from '../schema/types.ts'
import type { Stored, Whole } from '../values/stored.ts'
import { civilDate, formatTimestamp, joinMicros, parseDate, splitMicros } from '../values/time.ts'
import { type Arithmetic, arithmetic } from './arithmetic.ts'
import { cast, fitter, isNumeric } from './casts.ts'
import { constant, type Expression, invalid, isConstant, strict } from './expression.ts'
import { COMPARISONS, choice, coalesce, comparison, logical, membership, negation, nullTest } from './operators.ts'

type Args = [Expression, Expression, ...Expression[]]
type Definition = [least: number, most: number, bind: (args: Args) => Expression]

const MANY = Number.POSITIVE_INFINITY

function expect(value: Expression, what: string, test: (type: DataType) => boolean): Expression {
  return value.type === 'void' || test(value.type) ? value : invalid(`expected ${what}, not ${typeName(value.type)}`)
}

const text = (value: Expression) => expect(value, 'a string', (type) => type === 'string')
const literal = (value: Expression) =>
  isConstant(text(value)) ? String(value.evaluate([])) : invalid('expected a constant string')
const onText = (type: DataType, apply: (value: string) => Stored): Definition => [
  1,
  1,
  ([value]) => strict(type, [text(value)], apply),
]
const onDate = (part: 'year' | 'month' | 'day'): Definition => [
  1,
  1,
  ([value]) => strict('integer', [cast(value, 'date')], (days: number) => civilDate(days)[part]),
]
const onClock = (unit: number): Definition => [
  1,
  1,
  ([value]) =>
    strict('integer', [cast(value, 'timestamp')], (at: Whole) => Math.floor(splitMicros(at).micros / unit) % 60),
]

function substring(value: string, position: Whole, length: Whole = MANY): string {
  const points = [...value]
  const start = position > 0 ? Number(position) - 1 : position < 0 ? points.length + Number(position) : 0
  return points.slice(Math.max(start, 0), Math.max(start + Number(length), 0)).join('')
}

function trimSpaces(value: string): string {
  let [start, end] = [0, value.length]
  while (value[start] === ' ') start++
  while (end > start && value[end - 1] === ' ') end--
  return value.slice(start, end)
}

/** Matches without a regular expression, whose backtracking a pattern of many % would blow up. */
function like(value: string, pattern: string[]): boolean {
  const points = [...value]
  let [at, next, retryAt, retryNext] = [0, 0, 0, -1]
  while (at < points.length) {
    const token = pattern[next]
    if (token === '%') [retryAt, retryNext] = [at, ++next]
    else if (token === '_' || token === points[at] || token === `\\${points[at]}`) [at, next] = [at + 1, next + 1]
    else if (retryNext >= 0) [at, next] = [++retryAt, retryNext]
    else return false
  }
  return pattern.slice(next).every((token) => token === '%')
}

/** Where each pattern letter's digits lie in ISO text, counted from its end because years vary in length. */
const FORMAT_SLICES: Record<string, [number, number]> = {
  yyyy: [0, -22],
  yy: [-24, -22],
  MM: [-21, -19],
  dd: [-18, -16],
  HH: [-15, -13],
  mm: [-12, -10],
  ss: [-9, -7],
}

function dateFormat([value, format]: Args): Expression {
  const parts = (literal(format).match(/([a-z])\1*|'[^']+'|./gis) ?? []).map((part) => {
    if (!/^[a-z]/i.test(part)) return part.replace(/^'(.+)'$/s, '$1')
    return FORMAT_SLICES[part] ?? invalid(`date_format takes ${Object.keys(FORMAT_SLICES).join(', ')}, not ${part}`)
  })
  return strict('string', [cast(value, 'timestamp')], (at: Whole) => {
    const iso = formatTimestamp(at)
    return parts.map((part) => (typeof part === 'string' ? part : iso.slice(...part))).join('')
  })
}

const TRUNCATIONS = new Map(
  Object.entries({ year: 86_400e6, month: 86_400e6, day: 86_400e6, hour: 3600e6, minute: 60e6, second: 1e6 }),
)

function dateTrunc([unitName, value]: Args): Expression {
  const name = literal(unitName).toLowerCase()
  const unit = TRUNCATIONS.get(name) ?? invalid(`date_trunc takes ${[...TRUNCATIONS.keys()].join(', ')}, not ${name}`)
  return strict('timestamp', [cast(value, 'timestamp')], (at: Whole) => {
    const { days, micros } = splitMicros(at)
    const iso = formatTimestamp(at)
    const first =
      name === 'year'
        ? parseDate(`${iso.slice(0, -22)}-01-01`)
        : name === 'month'
          ? parseDate(`${iso.slice(0, -19)}-01`)
          : days
    return joinMicros(first ?? days, micros - (micros % unit))
  })
}

function absolute([value]: Args): Expression {
  const { type } = expect(value, 'a number', isNumeric)
  if (isFloating(type) || type === 'void') return strict(type, [value], Math.abs)
  const fit = fitter(type)
  return strict(type, [value], (each: Whole) => (each < 0 ? fit(-BigInt(each)) : each))
}

const DEFINITIONS: Record<string, Definition> = {
  ...Object.fromEntries(
    Object.keys(COMPARISONS).map((name): [string, Definition] => [name, [2, 2, (args) => comparison(name, args)]]),
  ),
  ...Object.fromEntries(
    [...'+-*/%'].map((name): [string, Definition] => [name, [2, 2, ([a, b]) => arithmetic(name as Arithmetic, a, b)]]),
  ),
  and: [2, MANY, (args) => logical('and', args)],
  or: [2, MANY, (args) => logical('or', args)],
  not: [1, 1, ([value]) => negation(value)],
  in: [2, MANY, membership],
  case: [3, MANY, choice],
  if: [3, 3, choice],
  coalesce: [1, MANY, coalesce],
  nullif: [2, 2, ([a, b]) => choice([comparison('=', [a, b]), constant('void', null), a])],
  isnull: [1, 1, ([value]) => nullTest(value)],
  isnotnull: [1, 1, ([value]) => negation(nullTest(value))],
  isnan: [
    1,
    1,
    ([value]) => coalesce([strict('boolean', [cast(value, 'double')], Number.isNaN), constant('boolean', false)]),
  ],
  like: [
    2,
    2,
    (args) =>
      strict('boolean', args.map(text), (value: string, pattern: string) =>
        like(value, pattern.match(/\\?./gsu) ?? []),
      ),
  ],
  abs: [1, 1, absolute],
  concat: [
    1,
    MANY,
    (args) =>
      strict(
        'string',
        args.map((arg) => cast(arg, 'string')),
        (...parts: string[]) => parts.join(''),
      ),
  ],
  length: onText('integer', (value) => [...value].length),
  lower: onText('string', (value) => value.toLowerCase()),
  upper: onText('string', (value) => value.toUpperCase()),
  trim: onText('string', trimSpaces),
  substring: [
    2,
    3,
    ([value, ...rest]) =>
      strict('string', [text(value), ...rest.map((arg) => expect(arg, 'a whole number', isIntegral))], substring),
  ],
  size: [
    1,
    1,
    ([value]) =>
      strict(
        'integer',
        [expect(value, 'an array or a map', (type) => typeof type === 'object' && type.type !== 'struct')],
        (items: Stored[]) => items.length,
      ),
  ],
  to_date: [1, 1, ([value]) => cast(value, 'date')],
  year: onDate('year'),
  month: onDate('month'),
  day: onDate('day'),
  hour: onClock(3600e6),
  minute: onClock(60e6),
  second: onClock(1e6),
  date_format: [2, 2, dateFormat],
  date_trunc: [2, 2, dateTrunc],
}

const ALIASES = new Map(
  Object.entries({
    substr: 'substring',
    char_length: 'length',
    date: 'to_date',
    dayofmonth: 'day',
    nvl: 'coalesce',
    ifnull: 'coalesce',
  }),
)

export function bindCall(name: string, args: Expression[]): Expression {
  const key = ALIASES.get(name) ?? name
  if (!Object.hasOwn(DEFINITIONS, key)) return invalid(`the function ${name} is not supported`)
  const [least, most, bind] = DEFINITIONS[key] as Definition
  return args.length >= least && args.length <= most
    ? bind(args as Args)
    : invalid(`${name} is not supported with ${args.length} arguments`)
}
