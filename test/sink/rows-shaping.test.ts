import { silentLogger } from '@millrace/core'
import { codec, createApp } from 'millrace'
import { deltaSink } from 'millrace/sink'
import { describe, expect, it } from 'vitest'
import { haveDeltaRs } from '../support/delta-rs.ts'
import { lenientRig, metadataOf, ONE, stoppedAt } from './rows-support.ts'
import { columnsOf, commitsOf, liveFiles, newStream, newTable, rig, upTo } from './support.ts'

const base64 = (text) => Buffer.from(text).toString('base64')

async function send({ source, dataDir }, key, value, options) {
  const app = createApp({ dataDir, logger: silentLogger })
  const emitter = app.emitter(source)
  await app.start()
  await emitter.emit(key, value, options)
  await app.stop()
}

describe.skipIf(!haveDeltaRs())('the key and the value', () => {
  it.each(['append', 'mirror'])('each go whole into a named column in %s mode', async (mode) => {
    const { run, expectRows } = rig(newStream(undefined, { key: codec.json() }), { mode, key: 'id', value: 'body' })
    await run([[{ shop: 's' }, { shop: 'other', n: 1 }]])
    await expectRows([{ id: { shop: 's' }, body: { shop: 'other', n: 1 } }])
  })

  it("stay a mirror's key under another name", async () => {
    const { run, deleteStores, expectRows } = rig(newTable(), { key: 'id', schema: { n: 'long' } })
    await run([
      ['a', { n: 1 }],
      ['b', { n: 1 }],
    ])
    deleteStores()
    await run([['a', { n: 2 }], ['b']])
    await expectRows([{ id: 'a', n: 2 }])
  })

  it.each([
    [{ key: false }, { n: 1 }],
    [{ key: false, transform: ({ value }) => value }, { n: 1 }],
    [{ value: false }, { key: 'a' }],
  ])('are not decoded when left out: %o', async (options, row) => {
    const junk = { encode: () => Buffer.from([0xff]), decode: () => expect.unreachable() }
    const source = options.key === false ? newStream(undefined, { key: junk }) : newStream(junk)
    const { run, expectRows } = rig(source, options)
    await run([['a', { n: 1 }]])
    await expectRows([row])
  })

  it('lose their ignored fields, at any depth', async () => {
    const ignoreColumns = ['password', 'user.email', 'items.cost', 'a.b', 'first name']
    const { run, expectRows } = rig(newStream(), { ignoreColumns })
    const items = [{ sku: 's', cost: 1 }]
    await run([['a', { password: 'x', user: { email: 'e', id: 1 }, items, 'a.b': 1, 'first name': 'f' }]])
    await expectRows([{ key: 'a', user: { id: 1 }, items: [{ sku: 's' }] }])
  })
})

describe.skipIf(!haveDeltaRs())('metadata and headers', () => {
  const headers = { trace: ['first', 'last'], none: null }

  it.each([undefined, { n: 'double' }])('are columns, with the schema %j', async (schema) => {
    const metadata = { topic: 't', partition: 'p', offset: 'o', timestamp: 'at', timestampType: 'by' }
    const parts = rig(newStream(undefined, { partitioner: () => 2 }), {
      schema,
      metadata,
      headers: 'all',
    })
    const { source, location, expectRows } = parts
    await send(parts, 'a', { n: 1 }, { headers, timestamp: 1714557600123 })
    await parts.run()
    expect(columnsOf(location)).toMatchObject({ p: 'integer', o: 'long', at: 'timestamp' })
    const all = [
      { key: 'trace', value: base64('first') },
      { key: 'trace', value: base64('last') },
      { key: 'none', value: null },
    ]
    await expectRows([
      { key: 'a', n: 1, t: source.name, p: 2, o: 0, at: '2024-05-01T10:00:00.123000Z', by: 'create', all },
    ])
  })

  it('give one header to a column, as text unless it is declared binary', async () => {
    const options = { schema: { raw: 'binary' }, headers: { id: 'trace', raw: 'bytes', a: 'none', b: 'absent' } }
    const parts = rig(newStream(), options)
    await send(parts, 'a', {}, { headers: { ...headers, bytes: Buffer.from([0xff]) } })
    await parts.run()
    await parts.expectRows([{ key: 'a', id: 'last', raw: '/w==', a: null, b: null }])
    await send(parts, 'b', {}, { headers: { trace: Buffer.from([0xff]) } })
    expect(await parts.failure()).toMatchObject(stoppedAt('b', /header "trace" is not UTF-8/))
  })

  it('never overwrite a field', async () => {
    const { failure } = rig(newStream(), { metadata: { offset: 'offset' } })
    expect(await failure([['a', { offset: 7 }]])).toMatchObject(
      stoppedAt('a', /column "offset" 0, and the value gives it 7/),
    )
  })
})

describe.skipIf(!haveDeltaRs())('a transform', () => {
  const transform = ({ value }) => value.items

  it('gives no row, one or many, and the offsets move on for all', async () => {
    const { source, location, run, expectRows } = rig(newStream(undefined, ONE), {
      transform,
      metadata: { offset: 'o' },
    })
    await run([
      ['many', { items: [{ n: 1 }, { n: 2 }] }],
      ['one', { items: { n: 3 } }],
    ])
    await run([
      ['empty', { items: [] }],
      ['null', { items: null }],
      ['undefined', {}],
    ])
    await expectRows([
      { key: 'many', n: 1, o: 0 },
      { key: 'many', n: 2, o: 0 },
      { key: 'one', n: 3, o: 1 },
    ])
    expect(
      commitsOf(location)
        .flat()
        .findLast(({ txn }) => txn?.appId === `${source.name}-0`).txn.version,
    ).toBe(4)
  })

  it('has all the rows of a record in one commit, whatever flushRows is', async () => {
    const { location, run } = rig(newStream(undefined, ONE), { transform, flushRows: 1 })
    await run([['a', { items: upTo(3000).map((n) => ({ n })) }]])
    expect(liveFiles(location).map(({ rows }) => rows)).toEqual([3000])
  })

  it('has none written if one is bad, or if it fails', async () => {
    const given = { throws: () => JSON.parse('{'), promise: async () => ({}), number: () => [{ n: 1 }, 2] }
    const { take, expectRows } = lenientRig({
      schema: { n: 'long' },
      transform: ({ key, value }) => given[key]?.() ?? value,
    })
    const letters = await take([
      ['half', [{ n: 1 }, { n: 'two' }]],
      ...Object.keys(given).map((key) => [key, {}]),
      ['good', [{ n: 3 }]],
    ])
    expect(letters).toEqual({
      half: expect.stringMatching(/offset 0.*cannot hold 'two'/),
      throws: expect.stringMatching(/the transform failed: .*JSON/),
      promise: expect.stringMatching(/must be synchronous/),
      number: expect.stringMatching(/gave 2 for a row/),
    })
    await expectRows([{ key: 'good', n: 3 }])
  })

  it('sees the record and the schema, also in a spread', async () => {
    const seen = []
    const parts = rig(newStream(undefined, ONE), {
      schema: { n: 'long' },
      transform: (record) => void seen.push({ ...record }),
    })
    const { source } = parts
    await send(parts, 'a', { n: 1 }, { headers: { h: 'x' }, timestamp: 5 })
    await parts.run()
    const position = { topic: source.name, partition: 0, offset: 0, timestamp: 5, timestampType: 'create' }
    const schema = expect.objectContaining({ fields: ['key', 'n'].map((name) => expect.objectContaining({ name })) })
    expect(seen).toEqual([{ ...position, key: 'a', value: { n: 1 }, headers: { h: Buffer.from('x') }, schema }])
  })

  it.each([
    [codec.json(), null],
    [codec.nullable(codec.json()), true],
  ])('sees a tombstone only with a nullable codec', async (value, gone) => {
    const { run, expectRows } = rig(newStream(value), { transform: (record) => ({ gone: record.value === null }) })
    await run([['a', {}], ['b']])
    await expectRows([
      { key: 'a', gone: false },
      { key: 'b', gone },
    ])
  })

  it.each([undefined, 'validate'])(
    'may give no row before the table exists, with schemaMode %s',
    async (schemaMode) => {
      const { run, expectRows } = rig(newStream(), { key: false, transform, schemaMode })
      await run([['a', {}]])
      await run([['b', { items: { key: 1 } }]])
      await expectRows([{ key: 1 }])
    },
  )
})

describe.skipIf(!haveDeltaRs())('partitionBy', () => {
  const day = { column: 'day', value: (row) => row.at.slice(0, 10) }
  const partitionBy = [
    'city',
    day,
    { column: 'part', value: (_, record) => record.partition },
    { column: 'year', value: 2024 },
  ]

  it.each([undefined, { city: 'string', day: 'date', part: 'integer' }])(
    'takes a column, a function and a fixed value, with the schema %j',
    async (schema) => {
      const { location, run, expectRows } = rig(newStream(undefined, ONE), {
        schema,
        partitionBy,
        ignoreColumns: ['at'],
      })
      await run([['a', { city: 'Köln', at: '2024-05-01T10:00:00Z' }], ['gone']])
      expect(metadataOf(location).partitionColumns).toEqual(['city', 'day', 'part', 'year'])
      await expectRows([
        { key: 'a', city: 'Köln', day: '2024-05-01', part: 0, year: 2024 },
        { key: 'gone', city: null, day: null, part: null, year: 2024 },
      ])
    },
  )

  it("moves a mirror's row when the function's value changes", async () => {
    const { run, failure, expectRows } = rig(newTable(), { partitionBy: [day] })
    await run([['a', { at: '2024-05-01' }]])
    await run([['a', { at: '2024-05-02' }]])
    await expectRows([{ key: 'a', at: '2024-05-02', day: '2024-05-02' }])
    expect(await failure([['b', {}]])).toMatchObject(stoppedAt('b', /the function for the column "day" failed/))
  })
})

describe('options that cannot work', () => {
  it.each([
    [{ key: false, mode: 'mirror' }, /a mirror needs the key/],
    [{ ignoreColumns: ['key'], mode: 'mirror' }, /a mirror needs the key/],
    [{ key: false, value: false }, /nothing to write/],
    [{ value: 'body', transform: () => null }, /leave out the option value/],
    [{ key: 'id', metadata: { offset: 'ID' } }, /two options fill the column "ID"/],
    [{ metadata: { ofset: 'o' } }, /no option "ofset"/],
    [{ metadata: { offset: 'kafka offset' } }, /"kafka offset" has a space/],
    [{ partitionBy: ['day'], ignoreColumns: ['day'] }, /ignoreColumns has "day"/],
    [{ partitionBy: [{ column: 'day' }] }, /partitionBy must be/],
    [{ partitionBy: ['day', 'day'] }, /named twice/],
    [{ transform: async () => ({}) }, /transform must not be async/],
    [{ mode: 'mirror', deleteWhen: async () => false }, /deleteWhen must not be async/],
    [{ lastBy: { a: { location: 'a', key: 'k', orderBy: 'v', deleteWhen: async () => false } } }, /must not be async/],
    [{ partitionBy: [{ column: 'day', value: async () => 'a' }] }, /function must not be async/],
    [{ schemaMode: 'merge' }, /schemaMode must be one of/],
  ])('are refused at once: %o', (options, text) => {
    expect(() => deltaSink(newStream(), { location: 'lake', ...options })).toThrow(text)
  })
})
