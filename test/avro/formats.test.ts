import { avro } from 'millrace/avro'
import { describe, expect, test } from 'vitest'
import { askJudge, haveJudge } from './judge.ts'
import { decoded, record } from './support.ts'

const logical = (type, logicalType, more = {}) => ({ type, logicalType, ...more })
const fixed = (size, more = {}) => ({ type: 'fixed', name: 'F', size, ...more })
const decimal = (precision, scale) => logical('bytes', 'decimal', { precision, scale })
const hex = (text) => Buffer.from(text, 'hex')
const suit = (symbols, more = {}) => ({ type: 'enum', name: 'Suit', symbols, ...more })
const UUID = '123e4567-e89b-12d3-a456-426614174000'
const list = record('List', { head: 'int', tail: ['null', 'List'] }, { namespace: 'com.acme' })
const payment = ['null', 'string', 'long', record('com.acme.Card', { last: 'int' })]

// A schema, a value as Millrace has it, and the same value in Python.
const VALUES = [
  ['null', null, 'None'],
  ['boolean', true, 'True'],
  ['int', -(2 ** 31), '-2**31'],
  ['int', 2 ** 31 - 1, '2**31-1'],
  ...[0n, -1n, 2n ** 48n, -(2n ** 48n), 2n ** 53n + 1n, -(2n ** 53n) - 1n, 2n ** 63n - 1n, -(2n ** 63n)].map((n) => [
    'long',
    n,
    `${n}`,
  ]),
  ['float', 1.5, '1.5'],
  ['double', Number.NEGATIVE_INFINITY, '-inf'],
  ['double', 0.1, '0.1'],
  ['string', 'aé€😀\uFFFD', "'aé€😀\\ufffd'"],
  ['bytes', hex('00ff'), "b'\\x00\\xff'"],
  [fixed(2), hex('00ff'), "b'\\x00\\xff'"],
  [suit(['A', 'B']), 'B', "'B'"],
  [{ type: 'array', items: 'long' }, [1n, -2n], '[1, -2]'],
  [{ type: 'map', values: 'int' }, JSON.parse('{"__proto__":1,"a":2}'), "{'__proto__': 1, 'a': 2}"],
  [list, { head: 1, tail: { head: 2, tail: null } }, "{'head': 1, 'tail': {'head': 2, 'tail': None}}"],
  [record('R', { constructor: 'int', class: 'int' }), { constructor: 1, class: 2 }, "{'constructor': 1, 'class': 2}"],
  [['string', 'null'], 'x', "'x'"],
  [payment, null, 'None'],
  [payment, { long: 5n }, '5'],
  [payment, { 'com.acme.Card': { last: 4 } }, "{'last': 4}"],
  [decimal(38, 10), '-1234567890123456789012345678.0123456789', "Decimal('-1234567890123456789012345678.0123456789')"],
  [decimal(5, 2), '1.28', "Decimal('1.28')"],
  [decimal(5, 2), '-1.29', "Decimal('-1.29')"],
  [decimal(5, 2), '0.00', "Decimal('0.00')"],
  [fixed(8, { logicalType: 'decimal', precision: 18, scale: 3 }), '-0.001', "Decimal('-0.001')"],
  [logical('string', 'uuid'), UUID, `UUID('${UUID}')`],
  [logical('int', 'date'), '0001-01-01', 'date(1, 1, 1)'],
  [logical('int', 'date'), '2024-02-29', 'date(2024, 2, 29)'],
  [logical('int', 'time-millis'), '23:59:59.999', 'time(23, 59, 59, 999000)'],
  [logical('long', 'time-micros'), '00:00:00.000001', 'time(0, 0, 0, 1)'],
  [logical('long', 'timestamp-millis'), '1969-12-31T23:59:59.999Z', 'datetime(1969, 12, 31, 23, 59, 59, 999000, UTC)'],
  [
    logical('long', 'timestamp-micros'),
    '9999-12-31T23:59:59.999999Z',
    'datetime(9999, 12, 31, 23, 59, 59, 999999, UTC)',
  ],
  [logical('long', 'local-timestamp-millis'), '2021-09-08T11:11:11.123', 'datetime(2021, 9, 8, 11, 11, 11, 123000)'],
  [logical('long', 'local-timestamp-micros'), '1900-01-01T00:00:00.000001', 'datetime(1900, 1, 1, 0, 0, 0, 1)'],
  // fastavro lacks these logical types, so it is given the underlying value.
  [logical('long', 'timestamp-nanos'), '2262-04-11T23:47:16.854775807Z', '2**63-1'],
  [logical('long', 'local-timestamp-nanos'), '1677-09-21T00:12:43.145224192', '-2**63'],
  [logical('long', 'timestamp-millis'), '+292278994-08-17T07:12:55.807Z', '2**63-1'],
  [fixed(16, { logicalType: 'uuid' }), UUID, `UUID('${UUID}').bytes`],
  [
    fixed(12, { logicalType: 'duration' }),
    { months: 1, days: 2, milliseconds: 3 },
    "bytes.fromhex('010000000200000003000000')",
  ],
  [logical('bytes', 'big-decimal'), '-1.29', "bytes.fromhex('04ff7f04')"],
  [logical('long', 'unheard-of'), 7n, '7'],
]

// A writer's schema and value, then a reader's schema and what it gets: in Millrace, and in Python.
const RESOLUTIONS = [
  ['int', '3', 'long', 3n, '3'],
  ['long', '3', 'double', 3, '3.0'],
  ['float', '1.5', 'double', 1.5, '1.5'],
  ['string', "'é'", 'bytes', hex('c3a9'), "'é'.encode()"],
  ['bytes', "b'ab'", 'string', 'ab', "'ab'"],
  ['int', '3', ['null', 'long'], 3n, '3'],
  [['null', 'int', 'string'], '3', 'long', 3n, '3'],
  [['null', 'int'], '3', ['string', 'long'], { long: 3n }, '3'],
  [suit(['A', 'B', 'C']), "'C'", suit(['C', 'A']), 'C', "'C'"],
  [suit(['A', 'B']), "'B'", suit(['Z', 'A'], { default: 'Z' }), 'Z', "'Z'"],
  [{ type: 'map', values: 'int' }, "{'a': 1}", { type: 'map', values: 'long' }, { a: 1n }, "{'a': 1}"],
  [
    record('Old', { gone: { type: 'array', items: 'string' }, b: 'int', a: 'string' }),
    "{'gone': ['x'], 'b': 1, 'a': 'y'}",
    {
      ...record('New', {}, { aliases: ['Old'] }),
      fields: [
        { name: 'a', type: 'string' },
        { name: 'renamed', aliases: ['b'], type: 'long' },
        { name: 'added', type: ['null', 'int'], default: null },
        { name: 'tags', type: { type: 'array', items: 'long' }, default: [1] },
      ],
    },
    { a: 'y', renamed: 1n, added: null, tags: [1n] },
    "{'a': 'y', 'renamed': 1, 'added': None, 'tags': [1]}",
  ],
  [
    list,
    "{'head': 1, 'tail': {'head': 2, 'tail': None}}",
    record('com.acme.List', { head: 'long', tail: ['null', 'List'] }),
    { head: 1n, tail: { head: 2n, tail: null } },
    "{'head': 1, 'tail': {'head': 2, 'tail': None}}",
  ],
]

describe.skipIf(!haveJudge())('judged by fastavro', () => {
  test.for(VALUES)('%j has the same bytes for %o', async ([schema, value, python]) => {
    const theirs = await askJudge({ op: 'write', schema, value: python })
    const codec = avro.plain(schema)
    expect(codec.decode(hex(theirs))).toStrictEqual(value)
    expect(codec.encode(value).toString('hex')).toBe(theirs)
    if (value !== null) expect(codec.keyText.parse(codec.keyText.format(value))).toStrictEqual(value)
  })

  test.for(RESOLUTIONS)('%j with %s is resolved to %j', async ([writer, written, reader, value, python]) => {
    const data = await askJudge({ op: 'write', schema: writer, value: written })
    expect(avro.plain(reader, { writer }).decode(hex(data))).toStrictEqual(value)
    expect(await askJudge({ op: 'resolves_to', writer, reader, data, value: python })).toBe(true)
  })

  const row = record('Row', { id: 'long', text: 'string' })
  const rows = Array.from({ length: 100 }, (_, id) => ({ id: BigInt(id), text: `row ${id}` }))
  const pythonRows = "[{'id': id, 'text': f'row {id}'} for id in range(100)]"

  test.for(['null', 'deflate', 'snappy', 'zstandard'])('reads containers of many %s blocks', async (codec) => {
    const bytes = hex(await askJudge({ op: 'write_container', schema: row, values: pythonRows, codec }))
    expect(await decoded(avro.container({ many: true }), bytes)).toEqual(rows)
    const ids = avro.container({ many: true, schema: record('Row', { id: 'double' }) })
    expect(ids.decode(bytes)).toEqual(rows.map(({ id }) => ({ id: Number(id) })))
    expect(() => avro.container().decode(bytes)).toThrow('holds 100 records, not one')
  })

  test.for(['deflate', 'snappy', 'zstandard'])('refuses a %s block that expands past the limit', async (codec) => {
    const bytes = hex(await askJudge({ op: 'write_container', schema: 'bytes', values: '[bytes(34_000_000)]', codec }))
    await expect(decoded(avro.container(), bytes)).rejects.toThrow('more than 32 MiB uncompressed')
  })

  test('names a compression that it lacks', async () => {
    const bytes = hex(await askJudge({ op: 'write_container', schema: 'int', values: '[1]', codec: 'bzip2' }))
    expect(() => avro.container().decode(bytes)).toThrow('"bzip2" is not supported')
  })

  test('writes containers', async () => {
    const holds = (bytes, values) => askJudge({ op: 'container_holds', data: bytes.toString('hex'), values })
    const many = avro.container({ schema: row, many: true })
    expect(await holds(many.encode(rows), pythonRows)).toBe(true)
    expect(await holds(many.encode([]), '[]')).toBe(true)
    expect(await holds(avro.container({ schema: row }).encode(rows[0]), `${pythonRows}[:1]`)).toBe(true)
  })

  test('single objects carry the same fingerprints', async () => {
    for (const [schema, value, python] of VALUES) {
      const print = await askJudge({ op: 'crc64', schema })
      const theirs = `c301${print}${await askJudge({ op: 'write', schema, value: python })}`
      expect(avro.singleObject({ schema }).encode(value).toString('hex')).toBe(theirs)
      expect(avro.singleObject({ writers: [row, schema] }).decode(hex(theirs))).toStrictEqual(value)
    }
  })
})
