// Random schemas, and random rows for them in the JSON form of `delta scan`.
import fc from 'fast-check'

const decimalType = fc
  .integer({ min: 1, max: 38 })
  .chain((precision) => fc.integer({ min: 0, max: precision }).map((scale) => `decimal(${precision},${scale})`))
const KEY_TYPES = ['string', 'integer', 'long', 'date']
const PLAIN = [...KEY_TYPES, 'boolean', 'byte', 'short', 'float', 'double', 'binary', 'timestamp', 'timestamp_ntz']
const primitive = fc.oneof({ weight: 6, arbitrary: fc.constantFrom(...PLAIN) }, { weight: 1, arbitrary: decimalType })

// Nested fields get other names than columns: delta-rs 1.5 cannot delete where one is named as a partition column.
const structOf = (type, least, most, prefix = 'f') =>
  fc
    .array(fc.record({ type, nullable: fc.constantFrom(true, true, true, false) }), {
      minLength: least,
      maxLength: most,
    })
    .map((fields) => ({
      type: 'struct',
      fields: fields.map((field, index) => ({ name: prefix + index, ...field, metadata: {} })),
    }))

function typeOf(depth) {
  if (depth === 0) return primitive
  const inner = typeOf(depth - 1)
  return fc.oneof(
    { weight: 6, arbitrary: primitive },
    { weight: 1, arbitrary: structOf(inner, 1, 3) },
    { weight: 1, arbitrary: fc.record({ type: fc.constant('array'), elementType: inner, containsNull: fc.boolean() }) },
    {
      weight: 1,
      arbitrary: fc.record({
        type: fc.constant('map'),
        keyType: fc.constantFrom(...KEY_TYPES),
        valueType: inner,
        valueContainsNull: fc.boolean(),
      }),
    },
  )
}

/** Every schema starts with the key `id`. */
export const schemas = structOf(typeOf(3), 2, 7, 'c').map(({ fields }) => ({
  type: 'struct',
  fields: [{ name: 'id', type: 'integer', nullable: false, metadata: {} }, ...fields],
}))

const AWKWARD = [
  'R&D',
  'A/A',
  'x%3Ay',
  '13:00',
  ' ',
  'null',
  "it's",
  '\\',
  '\uffff',
  '\u{10ffff}',
  '😀',
  'é'.repeat(70),
  '\u{10ffff}'.repeat(70),
]
const instant = fc
  .date({ min: new Date('0001-01-02'), max: new Date('9999-12-30'), noInvalidDate: true })
  .map((date) => date.toISOString())
const localTime = fc
  .tuple(instant, fc.nat(999))
  .map(([iso, micros]) => iso.slice(0, -1) + String(micros).padStart(3, '0'))
const finiteOrText = (number) => (Number.isFinite(number) ? number : String(number))

const PRIMITIVES = {
  string: fc.oneof(
    fc.string({ unit: 'binary', maxLength: 6 }),
    fc.string({ maxLength: 90, size: 'max' }),
    fc.constantFrom('', ...AWKWARD),
  ),
  boolean: fc.boolean(),
  byte: fc.integer({ min: -128, max: 127 }),
  short: fc.integer({ min: -32768, max: 32767 }),
  integer: fc.integer(),
  long: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
  float: fc.float().map(finiteOrText),
  double: fc.double().map(finiteOrText),
  binary: fc.uint8Array({ maxLength: 8 }).map((bytes) => Buffer.from(bytes).toString('base64')),
  date: instant.map((iso) => iso.slice(0, 10)),
  timestamp: localTime.map((text) => `${text}Z`),
  timestamp_ntz: localTime,
}

function decimals(type, extremes) {
  const [precision, scale] = type.match(/\d+/g).map(Number)
  const max = extremes ? 10n ** BigInt(precision) - 1n : 9n * 10n ** BigInt(precision - 1)
  return fc.bigInt({ min: -max, max }).map((unscaled) => {
    const digits = String(unscaled)
      .replace('-', '')
      .padStart(scale + 1, '0')
    return (unscaled < 0n ? '-' : '') + (scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`)
  })
}

export function valuesOf(type, { nullable = false, extremeDecimals = true } = {}) {
  const inner = (child, childNullable = false) => valuesOf(child, { nullable: childNullable, extremeDecimals })
  if (nullable) return fc.option(inner(type), { freq: 4 })
  if (typeof type === 'string') return PRIMITIVES[type] ?? decimals(type, extremeDecimals)
  if (type.type === 'struct')
    return fc.record(Object.fromEntries(type.fields.map((each) => [each.name, inner(each.type, each.nullable)])), {
      noNullPrototype: true,
    })
  if (type.type === 'array') return fc.array(inner(type.elementType, type.containsNull), { maxLength: 3 })
  const entry = fc.record({ key: inner(type.keyType), value: inner(type.valueType, type.valueContainsNull) })
  // The JSON parser that reads the judge's replies drops the key __proto__, which has a test of its own.
  const entries = fc.uniqueArray(
    entry.filter(({ key }) => key !== '__proto__'),
    { maxLength: 3, selector: ({ key }) => key },
  )
  return type.keyType === 'string'
    ? entries.map((all) => Object.fromEntries(all.map(({ key, value }) => [key, value])))
    : entries
}

/** From the JSON form to what the library takes. */
export function toInput(value, type) {
  if (value === null) return null
  if (type === 'float' || type === 'double') return Number(value)
  if (type === 'binary') return Buffer.from(value, 'base64')
  if (typeof type === 'string') return value
  if (type.type === 'struct')
    return Object.fromEntries(type.fields.map(({ name, type }) => [name, toInput(value[name], type)]))
  if (type.type === 'array') return value.map((item) => toInput(item, type.elementType))
  const pairs = Array.isArray(value) ? value.map(({ key, value }) => [key, value]) : Object.entries(value)
  return new Map(pairs.map(([key, item]) => [key, toInput(item, type.valueType)]))
}

/** The order of two values in JSON form, worked out apart from the library. */
export function order(a, b, type) {
  if (type === 'string') return Buffer.compare(Buffer.from(a), Buffer.from(b))
  const floating = type === 'float' || type === 'double'
  if (floating && (a === 'NaN' || b === 'NaN')) return Number(a === 'NaN') - Number(b === 'NaN')
  const [x, y] = [a, b].map((value) =>
    type.startsWith('decimal') ? BigInt(value.replace('.', '')) : floating ? Number(value) : value,
  )
  return x < y ? -1 : Number(x > y)
}

/** A literal in DataFusion's SQL. */
export function dataFusionLiteral(value, type) {
  if (type === 'string') return `'${value.replaceAll("'", "''")}'`
  if (type.startsWith('decimal')) return `cast('${value}' as ${type})`
  const arrow = {
    float: 'Float32',
    double: 'Float64',
    date: 'Date32',
    timestamp: 'Timestamp(Microsecond, Some("UTC"))',
    timestamp_ntz: 'Timestamp(Microsecond, None)',
  }[type]
  return arrow ? `arrow_cast('${value}', '${arrow}')` : String(value)
}
