import { codec } from 'millrace'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, it } from 'vitest'
import { askDeltaRs, haveDeltaRs } from '../support/delta-rs.ts'
import { lenientRig, metadataOf, ONE, stoppedAt } from './rows-support.ts'
import { columnsOf, commitsOf, newStream, newTable, rig, upTo } from './support.ts'

function createWithDeltaRs(location, columns, mode = 'append') {
  const fields = Object.entries(columns).map(([name, type]) => ({ name, type, nullable: true, metadata: {} }))
  return askDeltaRs({ op: 'write', location, rows: [], schema: { type: 'struct', fields }, mode })
}

const fieldsNamed = (prefix, count) => Object.fromEntries(upTo(count).map((n) => [`${prefix}${n}`, n]))

describe.skipIf(!haveDeltaRs())('schemaMode', () => {
  it('validate infers a missing table once, and then never changes it', async () => {
    const { run, failure, expectRows } = rig(newStream(), { schemaMode: 'validate' })
    await run()
    await run([['a', { n: 1 }]])
    expect(await failure([['b', { m: 1 }]])).toMatchObject(stoppedAt('b', /no column "m".*schemaMode: 'evolve'/))
    await expectRows([{ key: 'a', n: 1 }])
  })

  it('validate refuses a declaration with each difference, and commits nothing', async () => {
    const { location, failure } = rig(newStream(), { schemaMode: 'validate', metadata: { offset: 'o' } })
    await createWithDeltaRs(location, { key: 'string', n: 'integer' })
    const { message } = await failure([], { sink: { schema: { n: 'long', m: 'date' } } })
    expect(message).toMatch(
      /"n" is integer in the table and is declared long; "m" is not in the table and is declared date; "o" is not in/,
    )
    expect(commitsOf(location)).toHaveLength(1)
  })

  it("evolve adds to someone else's table", async () => {
    const { location, run, expectRows } = rig(newStream(), { schemaMode: 'evolve', metadata: { offset: 'o' } })
    await createWithDeltaRs(location, { n: 'integer' })
    await run([['a', { n: 1, m: true }]])
    await expectRows([{ key: 'a', n: 1, o: 0, m: true }])
  })

  it('evolve infers what a declaration leaves out, a partition column too', async () => {
    const options = { schemaMode: 'evolve', schema: { price: 'decimal(6,2)' }, partitionBy: ['open'] }
    const { run, expectRows } = rig(newStream(), options)
    await run([['a', { price: 1.5, open: true }]])
    await expectRows([{ key: 'a', price: '1.50', open: true }])
  })

  it("unknownFields: 'ignore' leaves out what has no column, but not what does not fit", async () => {
    const { location, run, failure, expectRows } = rig(newStream(), { unknownFields: 'ignore' })
    await DeltaTable.create(location, { schema: { at: 'struct<x: long>' } })
    await run([['a', { at: { x: 1, y: 2 }, 'm m': 1 }]])
    await expectRows([{ at: { x: 1 } }])
    expect(await failure([['b', { at: 1 }]])).toMatchObject(stoppedAt('b', /expected an object/))
  })
})

describe.skipIf(!haveDeltaRs())("someone else's change to the schema", () => {
  it.each(['append', 'mirror'])('is picked up by a running sink in %s mode', async (mode) => {
    const { location, start, expectRows } = rig(newStream(), { mode, schema: { n: 'long' }, schemaMode: 'validate' })
    const { write } = await start()
    await write([['a', { n: 1 }]])
    await (await DeltaTable.open(location)).addColumns({ price: 'decimal(6,2)' })
    await write([['b', { n: 2, price: 1.5 }]])
    await expectRows([
      { key: 'a', n: 1, price: null },
      { key: 'b', n: 2, price: '1.50' },
    ])
  })

  it('stops the sink if it contradicts the declaration, dead letters or not', async () => {
    const { location, start } = lenientRig({ schema: { n: 'long' } })
    const properties = { 'delta.columnMapping.mode': 'name' }
    const table = await DeltaTable.create(location, {
      schema: { key: 'string', n: 'long', text: 'string' },
      properties,
    })
    const { app, write } = await start()
    await write([['a', { n: 1 }]])
    await app.drain()
    await table.dropColumn('n')
    await table.renameColumn('text', 'n')
    await expect(write([['b', { n: 2 }]]).catch(() => app.done)).rejects.toThrow(
      /"n" is string in the table and is declared long/,
    )
  })
})

describe.skipIf(!haveDeltaRs())('a bad record', () => {
  const hostile = {
    type: [{ n: 'one', typo: 1 }, /"n" \(double\) cannot hold 'one'/],
    spelling: [{ N: 1 }, /two columns named "N"/],
    wide: [fieldsNamed('id', 201), /more than 200 columns at once/],
    deep: [upTo(40).reduce((inner) => ({ inner }), 1), /nested more than 32/],
    space: [{ 'a b': 1 }, /has a space/],
    long: [{ ['x'.repeat(256)]: 1 }, /longer than 255/],
    empty: [{ '': 1 }, /is empty/],
    control: [{ 'a\u0000': 1 }, /control character/],
    mixed: [{ list: [1, 'two'] }, /"list.element" \(double\) cannot hold 'two'/],
    partition: [{ day: { of: 'week' } }, /"day".*cannot hold/],
  }

  it.each(['append', 'mirror'])('has no say in an inferred schema, though it comes first, in %s mode', async (mode) => {
    const { location, take, expectRows } = lenientRig({ mode, partitionBy: ['day'] })
    const good = ['a', 'b'].map((key) => ({ key, n: 1, day: 'Monday' }))
    const letters = await take([
      ...Object.entries(hostile).map(([key, [value]]) => [key, value]),
      ...good.map(({ key, ...value }) => [key, value]),
    ])
    expect(columnsOf(location)).toEqual({ key: 'string', n: 'double', day: 'string' })
    for (const [key, [, reason]] of Object.entries(hostile)) expect(letters[key]).toMatch(reason)
    await expectRows(good)
  })

  it('does not keep a good one from its column', async () => {
    const { take, expectRows } = lenientRig()
    await take([['a', { n: 1 }]])
    const letters = await take([
      ['bad', { n: 'one', m: 'text' }],
      ['b', { m: 2 }],
    ])
    expect(Object.keys(letters)).toEqual(['bad'])
    await expectRows([
      { key: 'a', n: 1, m: null },
      { key: 'b', n: null, m: 2 },
    ])
  })

  it('cannot make a table that Delta refuses, even alone', async () => {
    const source = newTable(undefined, ONE)
    const { take, expectRows } = lenientRig({ changeFeed: true, partitionBy: ['day'] }, source)
    const bad = [
      ['a', { day: [1] }],
      ['b', { DAY: 'x' }],
      ['c', { _change_type: 'x' }],
    ]
    expect(Object.keys(await take(bad))).toEqual(['a', 'b', 'c'])
    await take([['d', { day: 'Monday' }]])
    await expectRows([{ key: 'd', day: 'Monday' }])
  })

  it("does not add to a mirror's key", async () => {
    const { location, take } = lenientRig({}, newTable(undefined, { ...ONE, key: codec.json() }))
    await take([
      [{ id: 1, odd: 1 }, { 'a b': 1 }],
      [{ id: 2 }, { n: 1 }],
    ])
    expect(metadataOf(location).configuration['millrace.keyColumns']).toBe('["id"]')
  })

  it('is one that would take the table past 1,000 columns', async () => {
    const { location, take } = lenientRig()
    const letters = await take(['a', 'b', 'c', 'd', 'e'].map((key) => [key, fieldsNamed(key, 200)]))
    expect(letters).toEqual({ e: expect.stringMatching(/past 1000 columns/) })
    expect(Object.keys(columnsOf(location))).toHaveLength(801)
  })
})

describe("a mirror's table properties", () => {
  const on = { 'delta.enableDeletionVectors': 'true', 'delta.enableChangeDataFeed': 'true' }
  const sink = { deletionVectors: true, changeFeed: true }

  it('are set when the table is made', async () => {
    const { location, run } = rig(newTable(), sink)
    await run()
    expect(commitsOf(location)).toHaveLength(1)
    expect(metadataOf(location).configuration).toMatchObject(on)
  })

  it('are set once on a table that exists, even in validate mode', async () => {
    const { location, run } = rig(newTable(), { schemaMode: 'validate' })
    await run([['a', { n: 1 }]])
    const before = commitsOf(location).length
    await run([], { sink })
    await run([], { sink })
    expect(commitsOf(location)).toHaveLength(before + 1)
    expect(metadataOf(location).configuration).toMatchObject(on)
  })
})
