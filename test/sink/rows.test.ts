import { codec } from 'millrace'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, it } from 'vitest'
import { askDeltaRs, haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { asText, ONE, stoppedAt } from './rows-support.ts'
import { columnsOf, newStream, newTable, rig, sorted, upTo } from './support.ts'

describe.skipIf(!haveDeltaRs())('an inferred schema', () => {
  it.each(['append', 'mirror'])('takes fractions after whole numbers, and late fields, in %s mode', async (mode) => {
    const { location, run, expectRows } = rig(newStream(), { mode })
    await run([['a', { n: 2 ** 53 - 1, city: null, at: { x: 1 } }]])
    expect(columnsOf(location)).toEqual({ key: 'string', n: 'double', at: 'struct' })
    await run([['b', { n: 0.1 + 0.2, city: 'Köln', at: { y: true }, tags: [null, { name: 't' }] }]])
    await run([
      ['c', { tags: [] }],
      ['d', { tags: [{}] }],
    ])
    const blank = { n: null, city: null, at: null, tags: null }
    await expectRows([
      { ...blank, key: 'a', n: 2 ** 53 - 1, at: { x: 1, y: null } },
      { key: 'b', n: 0.1 + 0.2, city: 'Köln', at: { x: null, y: true }, tags: [null, { name: 't' }] },
      { ...blank, key: 'c', tags: [] },
      { ...blank, key: 'd', tags: [{ name: null }] },
    ])
  })

  // delta-rs 1.5 cannot read the older files after such a change, so our own reader is the judge of this one.
  it('adds a field to the objects in an array', async () => {
    const { location, run } = rig(newStream(undefined, ONE))
    await run([['a', { tags: [{ name: 't' }] }]])
    await run([['b', { tags: [{ rank: 1 }] }]])
    expect(sorted(await (await DeltaTable.open(location)).toArray())).toEqual([
      { key: 'a', tags: [{ name: 't', rank: null }] },
      { key: 'b', tags: [{ name: null, rank: 1 }] },
    ])
  })

  it('rewrites older files of a mirror under the wider schema', async () => {
    const { run, expectRows } = rig(newTable(undefined, ONE))
    await run([
      ['a', { at: { x: 1 } }],
      ['b', { at: { x: 2 } }],
    ])
    await run([['b', { at: { y: 3 }, late: 'yes' }]])
    await expectRows([
      { key: 'a', at: { x: 1, y: null }, late: null },
      { key: 'b', at: { x: null, y: 3 }, late: 'yes' },
    ])
  })

  it('gives an empty topic a table that can be read', async () => {
    const { run, expectRows } = rig(newTable())
    await run()
    await expectRows([])
  })

  it('warns of an empty array that it cannot type yet', async () => {
    const { run, warnings, expectRows } = rig(newStream())
    await run([
      ['a', { n: 1, tags: [] }],
      ['b', { n: 2, tags: [] }],
    ])
    await expectRows([
      { key: 'a', n: 1 },
      { key: 'b', n: 2 },
    ])
    expect(warnings).toMatchObject([{ column: 'tags' }])
  })

  it.each([
    ['a change of type', { n: 'one' }, /Column "n" \(double\) cannot hold 'one'/],
    ['a name that Delta forbids', { 'first name': 'x' }, /"first name" has a space/],
    ['names that differ in case', { N: 1 }, /two columns named "N"/],
    [
      'an object used as a map',
      { ids: Object.fromEntries(upTo(1001).map((n) => [`id${n}`, n])) },
      /more than 200 columns at once/,
    ],
    ['endless nesting', upTo(40).reduce((inner) => ({ inner }), 1), /nested more than 32/],
  ])('stops at %s', async (_, value, text) => {
    const { failure } = rig(newStream(undefined, ONE))
    expect(
      await failure([
        ['good', { n: 1 }],
        ['bad', value],
      ]),
    ).toMatchObject(stoppedAt('bad', text))
  })

  it('takes no type from a value that a later one replaces in the same commit of a mirror', async () => {
    const { run, expectRows } = rig(newTable())
    await run([['a', { n: 'one', typo: true }], ['a', { n: 1 }], ['b', { n: [] }], ['b']])
    await expectRows([{ key: 'a', n: 1 }])
  })

  it('takes no type from a commit that fails, so a mirror goes on once the key is put right', async () => {
    const { run, failure, expectRows } = rig(newTable(undefined, ONE))
    const records = [
      ['a', { n: 'one' }],
      ['b', { n: 2 }],
    ]
    expect(await failure(records)).toMatchObject(stoppedAt('b', /Column "n" \(string\)/))
    await run([['a', { n: 1 }]])
    await expectRows([
      { key: 'a', n: 1 },
      { key: 'b', n: 2 },
    ])
  })

  it.each([[[]], [['day']]])(
    'leaves a column to be declared after a failure, partitioned by %j',
    async (partitionBy) => {
      const { run, failure, expectRows } = rig(newStream(undefined, ONE), { partitionBy })
      const records = [
        ['a', { day: '2024-05-01', price: 1 }],
        ['b', { day: '2024-05-01', price: '2.50' }],
      ]
      expect(await failure(records)).toMatchObject(stoppedAt('b', /Column "price" \(double\)/))
      await run([], { sink: { schema: { day: 'date', price: 'decimal(6,2)' } } })
      await expectRows([
        { key: 'a', day: '2024-05-01', price: '1.00' },
        { key: 'b', day: '2024-05-01', price: '2.50' },
      ])
    },
  )

  it('warns of a partition column that no record has', async () => {
    const { run, warnings } = rig(newStream(), { partitionBy: ['day', 'citty'] })
    await run([['a', { day: 'Monday', city: 'Köln' }]])
    expect(warnings).toMatchObject([{ column: 'citty' }])
  })

  it('takes names that objects have by themselves as any others', async () => {
    const { source, run, location } = rig(newStream())
    await run(
      [
        ['a', '{"__proto__":{"x":1},"constructor":"c"}'],
        ['b', '{"n":1}'],
      ],
      asText(source),
    )
    await run()
    expect(await readWithDeltaRs(location, { where: `"__proto__"['x'] = 1 and "constructor" = 'c'` })).toMatchObject([
      { key: 'a' },
    ])
    expect(await readWithDeltaRs(location, { where: '"constructor" is null' })).toMatchObject([{ key: 'b' }])
  })
})

describe.skipIf(!haveDeltaRs())('a declared schema', () => {
  it('gives its types, the key without mention, and partitions', async () => {
    const schema = { n: 'long not null', price: 'decimal(10,2)', at: 'timestamp', day: 'date', by: 'map<string, long>' }
    const { location, run, expectRows } = rig(newStream(), { schema, partitionBy: ['day'] })
    await run([['a', { n: 1, price: 12.5, at: '2024-05-01T10:00:00.123456Z', day: '2024-05-01', unused: null }]])
    expect(Object.keys(columnsOf(location))).toEqual(['key', ...Object.keys(schema)])
    await expectRows([
      { key: 'a', n: 1, price: '12.50', at: '2024-05-01T10:00:00.123456Z', day: '2024-05-01', by: null },
    ])
  })

  it('stops at a field that it lacks, and goes on once that is declared', async () => {
    const { run, failure, expectRows } = rig(newStream(), { schema: { at: 'array<struct<x: long>>' } })
    expect(await failure([['a', { at: [{ x: 1, y: 2 }] }]])).toMatchObject(
      stoppedAt('a', /no column "at.element.y" for 2/),
    )
    await run([], { sink: { schema: { at: 'array<struct<x: long, y: long>>' } } })
    await expectRows([{ key: 'a', at: [{ x: 1, y: 2 }] }])
  })

  it("is refused with each difference from the table's", async () => {
    const { run, failure } = rig(newStream(), { schema: { n: 'long', name: 'string' } })
    await run()
    const { message } = await failure([], { sink: { schema: { n: 'double', Name: 'string', id: 'long not null' } } })
    expect(message).toMatch(/"n" is long in the table and is declared double; "Name" is spelt "name".*; "id" is not in/)
  })

  it("is the existing table's when there is none, and is then not added to", async () => {
    const { location, run, failure, expectRows } = rig(newTable())
    const fields = [
      ['n', 'integer'],
      ['key', 'string'],
    ].map(([name, type]) => ({ name, type, nullable: true, metadata: {} }))
    await askDeltaRs({ op: 'write', location, rows: [], schema: { type: 'struct', fields } })
    await run([['a', { n: 1 }]])
    expect(await failure([['b', { m: 1 }]])).toMatchObject(stoppedAt('b', /no column "m"/))
    await expectRows([{ key: 'a', n: 1 }])
  })
})

describe.skipIf(!haveDeltaRs())('keys and values', () => {
  it('that are not objects are the columns key and value', async () => {
    const { location, run, expectRows } = rig(newTable(codec.int64, { key: codec.long }))
    await run([
      [1n, 2n ** 62n],
      [-(2n ** 63n), 0n],
      [2n, 1n],
    ])
    await run([[2n]])
    expect(columnsOf(location)).toEqual({ key: 'long', value: 'long' })
    await expectRows([
      { key: 1, value: 2n ** 62n },
      { key: -(2n ** 63n), value: 0 },
    ])
  })

  it("that are objects are columns side by side, and the table alone says which are the key's", async () => {
    const { run, failure, deleteStores, expectRows } = rig(newTable(undefined, { key: codec.json() }))
    await run([
      [
        { shop: 's', id: 1 },
        { id: 1, n: 1 },
      ],
      [{ shop: 't', id: 1 }, { n: 2 }],
      [{ shop: 's', id: 2 }, { n: 3 }],
    ])
    deleteStores()
    await run([[{ id: 1, shop: 's' }, { n: 4 }], [{ shop: 's', id: 2 }]])
    await expectRows([
      { shop: 's', id: 1, n: 4 },
      { shop: 't', id: 1, n: 2 },
    ])
    expect((await failure([[{ shop: 's', id: 1, n: 4 }, {}]])).message).toMatch(/no key column "n"/)
  })

  describe('that are instances of a class', () => {
    const decodedAs = (make) => ({ encode: (n) => Buffer.from(`${n}`), decode: (bytes) => make(Number(bytes)) })
    class Hidden {
      #cents: number
      constructor(cents) {
        this.#cents = cents
      }
      read() {
        return this.#cents
      }
    }
    class Money extends Hidden {
      get cents() {
        return this.read()
      }
    }
    /** As Avro and Protobuf libraries make them: methods and defaults are enumerable on the prototype. */
    const message = (fields) => Object.assign(Object.create({ unit: 'EUR', toJSON() {} }), fields)

    it.each([undefined, { cents: 'long' }])('give their getters, with the schema %j', async (schema) => {
      const { run, expectRows } = rig(newTable(decodedAs((n) => new Money(n))), { schema })
      await run([['a', 5]])
      await expectRows([{ key: 'a', cents: 5 }])
    })

    it('give no methods, at any depth', async () => {
      const { run, expectRows } = rig(newStream(decodedAs((n) => message({ parts: [new Money(n)] }))))
      await run([['a', 5]])
      await expectRows([{ key: 'a', unit: 'EUR', parts: [{ cents: 5 }] }])
    })

    it('stop the sink if they show nothing', async () => {
      const { failure } = rig(newStream(decodedAs((n) => new Hidden(n))))
      expect(await failure([['a', 5]])).toMatchObject(stoppedAt('a', /instance of Hidden has no field or getter/))
    })
  })

  it('share a column where they agree, and stop the sink where they do not', async () => {
    const { run, failure, expectRows } = rig(newStream())
    await run([['a', { key: 'a', n: 1 }]])
    expect(await failure([['b', { key: 'C major' }]])).toMatchObject(stoppedAt('b', /column "key" "b".*"C major"/))
    await expectRows([{ key: 'a', n: 1 }])
  })

  it('may be absent in append mode, where a tombstone is a row with only its key', async () => {
    const { run, expectRows } = rig(newStream(undefined, { key: codec.nullable(codec.string) }))
    await run([[null, { n: 1 }], ['', { n: 2 }], ['gone']])
    await expectRows([
      { key: null, n: 1 },
      { key: '', n: 2 },
      { key: 'gone', n: null },
    ])
  })

  it('stop a mirror when the key is absent', async () => {
    const { failure } = rig(newStream(undefined, { ...ONE, key: codec.nullable(codec.string) }), { mode: 'mirror' })
    expect(await failure([[null, { n: 1 }]])).toMatchObject({ code: 'NULL_KEY', place: { partition: 0, offset: 0 } })
  })

  it('stop a mirror when one key is in two partitions', async () => {
    const { source, run, failure } = rig(newTable(undefined, { partitioner: () => 0 }))
    await run([['a', { n: 1 }]])
    const from = { ...source, partitioner: () => 1 }
    expect(await failure([['a', { n: 2 }]], { from })).toMatchObject(stoppedAt('a', /in partition 0 too/))
  })

  it('that cannot be decoded stop the sink', async () => {
    const { source, run, failure } = rig(newStream(undefined, ONE))
    await run(
      [
        ['a', '{"n":1}'],
        ['b', '{"n":'],
        ['c', '{"n":3}'],
      ],
      asText(source),
    )
    expect(await failure()).toMatchObject(stoppedAt('b', /offset 1.*value cannot be decoded/, 'DECODE_FAILED'))
  })

  it('move between the Delta partitions of a mirror', async () => {
    const { run, deleteStores, expectRows } = rig(newTable(), { partitionBy: ['team'] })
    await run([
      ['a', { team: 'R&D' }],
      ['b', { team: 'A/A' }],
      ['c', { team: null }],
    ])
    deleteStores()
    await run([
      ['a', { team: 'A/A' }],
      ['c', { team: 'x%3Ay' }],
      ['d', {}],
    ])
    await expectRows(
      [
        ['a', 'A/A'],
        ['b', 'A/A'],
        ['c', 'x%3Ay'],
        ['d', null],
      ].map(([key, team]) => ({ key, team })),
    )
  })
})
