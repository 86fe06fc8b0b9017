import { codec } from 'millrace'
import { avro, schemaRegistry } from 'millrace/avro'
import { describe, expect, it, onTestFinished } from 'vitest'
import { startRegistry } from '../avro/registry-server.ts'
import { haveDeltaRs } from '../support/delta-rs.ts'
import { lenientRig, ONE, stoppedAt, writtenWith } from './rows-support.ts'
import { columnsOf, newStream, newTable, rig, upTo } from './support.ts'

const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
})
const order = (fields) => record('Order', fields)
const logical = (type, logicalType, more = {}) => ({ type, logicalType, ...more })
const PRICE = logical('bytes', 'decimal', { precision: 38, scale: 2 })
const DATE = logical('int', 'date')

async function newRegistry() {
  const server = await startRegistry()
  onTestFinished(() => server.close())
  return schemaRegistry({ url: server.url })
}

describe.skipIf(!haveDeltaRs())('an Avro schema', () => {
  it('gives the table its columns before any record, and each value reads back', async () => {
    const big = '123456789012345678901234567890123456.78'
    const columns = {
      id: ['long', 'long', -(2n ** 63n)],
      count: ['int', 'integer', 1],
      ratio: ['float', 'float', 0.5],
      note: [['null', 'string'], 'string', null],
      state: [{ type: 'enum', name: 'State', symbols: ['NEW'] }, 'string', 'NEW'],
      hash: [{ type: 'fixed', name: 'Hash', size: 1 }, 'binary', Buffer.from([0xff]), '/w=='],
      price: [PRICE, 'decimal(38,2)', big],
      huge: [logical('bytes', 'decimal', { precision: 40, scale: 2 }), 'string', `99${big}`],
      day: [DATE, 'date', '2024-05-01'],
      time: [logical('int', 'time-millis'), 'string', '10:00:00.123'],
      at: [logical('long', 'timestamp-micros'), 'timestamp', '2024-05-01T10:00:00.123456Z'],
      local: [logical('long', 'local-timestamp-micros'), 'timestamp_ntz', '2024-05-01T10:00:00.123456'],
      lines: [{ type: 'array', items: record('Line', { n: 'int' }) }, 'array', [{ n: 1 }]],
      either: [['null', 'int', 'string'], 'struct', { int: 1 }, { int: 1, string: null }],
      by: [{ type: 'map', values: 'int' }, 'map', { a: 1 }],
    }
    const pick = (of) => Object.fromEntries(Object.entries(columns).map(([name, each]) => [name, of(each)]))
    const { location, run, expectRows } = rig(newStream(avro.plain(order(pick(([type]) => type)))))
    await run()
    expect(columnsOf(location)).toEqual({ key: 'string', ...pick(([, type]) => type) })
    await run([['a', pick(([, , value]) => value)]])
    await expectRows([{ key: 'a', ...pick((each) => each.at(-1)) }])
  })

  it("gives a mirror's key columns, beside a declaration", async () => {
    const source = newTable(undefined, { key: avro.plain(record('Key', { id: 'long' })) })
    const { location, run, expectRows } = rig(source, { schema: { n: 'integer' } })
    await run([
      [{ id: 1n }, { n: 1 }],
      [{ id: 2n }, { n: 2 }],
    ])
    await run([[{ id: 1n }]])
    expect(columnsOf(location)).toEqual({ id: 'long', n: 'integer' })
    await expectRows([{ id: 2, n: 2 }])
  })

  it('leaves out ignored fields, and leaves a recursive one to inference', async () => {
    const schema = order({ secret: 'string', n: 'int', next: ['null', 'Order'] })
    const { run, expectRows } = rig(newStream(avro.plain(schema)), { ignoreColumns: ['secret', 'next.secret'] })
    await run([['a', { secret: 's', n: 1, next: { secret: 's', n: 2, next: null } }]])
    await expectRows([{ key: 'a', n: 1, next: { n: 2 } }])
  })

  it('is compared with the table at start, column by column', async () => {
    const { source, location, run, failure } = rig(newStream(avro.plain(order({ n: 'int', m: 'long', at: 'string' }))))
    await run()
    const changed = (fields, sink = {}) => ({ from: { ...source, value: avro.plain(order(fields)) }, sink })
    expect((await failure([], changed({ n: 'long', m: 'double' }))).message).toMatch(
      /"n" is integer in the table and long in the value's Avro schema; "m" is long in the table and double in/,
    )
    const wider = { m: 'int', day: DATE }
    expect((await failure([], changed(wider, { schemaMode: 'validate' }))).message).toMatch(/"day" is not in the table/)
    await run([], changed(wider))
    expect(columnsOf(location)).toMatchObject({ m: 'long', day: 'date' })
  })

  it('follows the writers of a registry while the sink runs, and refuses one that does not fit', async () => {
    const registry = await newRegistry()
    const { source, location, start, expectRows } = rig(newStream(registry.avro(), ONE))
    const writer = (fields) => registry.avro({ schema: order(fields) })
    const versions = [{ n: 'int' }, { n: 'int', price: PRICE, day: ['null', DATE] }, { n: 'long', price: 'double' }]
    const bytes = []
    for (const [index, value] of [{ n: 1 }, { n: 2, price: '1.50', day: null }, { n: 3n, price: 1 }].entries()) {
      const each = writer(versions[index])
      await each.prepare({
        topic: source.name,
        part: 'value',
        needs: [],
        writes: true,
        signal: AbortSignal.timeout(20_000),
      })
      bytes.push(each.encode(value))
    }
    const raw = { ...source, value: { ...source.value, encode: (index) => bytes[index] } }
    const { app, write } = await start({ from: raw })
    await write([['a', 0]])
    await write([['b', 1]])
    expect(columnsOf(location)).toEqual({ key: 'string', n: 'integer', price: 'decimal(38,2)', day: 'date' })
    await expect(write([['c', 2]]).catch(() => app.done)).rejects.toMatchObject(
      stoppedAt('c', /"n" is integer in the table and long in the value's Avro schema; "price" is decimal\(38,2\) in/),
    )
    await expectRows([
      { key: 'a', n: 1, price: null, day: null },
      { key: 'b', n: 2, price: '1.50', day: null },
    ])
  })

  it('that one message brings cannot wreck the table', async () => {
    const { source, location, run, take } = lenientRig({}, newStream(avro.container(), ONE))
    const send = (key, fields, value) =>
      run([[key, value]], writtenWith(source, avro.container({ schema: order(fields) })))
    const wide = (of) => Object.fromEntries(upTo(501).map((n) => [`f${n}`, of]))
    await send('wide', wide('int'), wide(1))
    await send('twice', { a: 'int', A: 'int' }, { a: 1, A: 1 })
    await send('good', { n: 'int' }, { n: 1 })
    await send('other', { n: 'string', more: 'int' }, { n: 'one', more: 1 })
    expect(Object.keys(await take())).toEqual(['wide', 'twice', 'other'])
    expect(columnsOf(location)).toEqual({ key: 'string', n: 'integer' })
  })

  it("types the rows that a transform makes of a container's records", async () => {
    const source = newStream(avro.container({ schema: order({ day: DATE }), many: true }))
    const { location, run } = rig(source, { transform: ({ value }) => value })
    await run([['a', [{ day: '2024-05-01' }, { day: '2024-05-02' }]]])
    expect(columnsOf(location)).toEqual({ key: 'string', day: 'date' })
  })

  it('types the fields that a transform leaves as they are', async () => {
    const schema = order({ price: PRICE, cents: 'int', at: record('At', { day: DATE, hour: 'int' }) })
    const transform = ({ value }) => ({ ...value, cents: value.cents / 100, at: { ...value.at, hour: 'noon' } })
    const { location, run, expectRows } = rig(newStream(avro.plain(schema)), { transform })
    await run([['a', { price: '1.50', cents: 100, at: { day: '2024-05-01', hour: 12 } }]])
    expect(columnsOf(location)).toMatchObject({ price: 'decimal(38,2)', cents: 'double' })
    await expectRows([{ key: 'a', price: '1.50', cents: 1, at: { day: '2024-05-01', hour: 'noon' } }])
  })
})

it.skipIf(!haveDeltaRs())("keeps every digit of a registry's JSON", async () => {
  const server = await startRegistry()
  onTestFinished(() => server.close())
  const id = server.add('orders', { type: 'object' }, { schemaType: 'JSON' })
  const source = newStream(schemaRegistry({ url: server.url }).json({ subject: 'orders' }))
  const { run, expectRows } = rig(source, { schema: { id: 'long' } })
  const message = Buffer.concat([Buffer.from([0, 0, 0, 0, id]), Buffer.from('{"id":9007199254740993}')])
  await run([['a', message]], writtenWith(source, codec.bytes))
  await run()
  await expectRows([{ key: 'a', id: 9007199254740993n }])
})
