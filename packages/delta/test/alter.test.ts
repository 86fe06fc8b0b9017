import { utimesSync } from 'node:fs'
import { join } from 'node:path'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, test } from 'vitest'
import { collect, dataFiles, failure, logFile, tableWith } from './support.ts'

const MAPPED = { 'delta.columnMapping.mode': 'name' }
const only = (field) => ({ type: 'struct', fields: [{ nullable: true, metadata: {}, ...field }] })

describe('a schema that describe() gave', () => {
  const rows = [{ id: 1, inner: { note: 'a' } }]
  const mapped = () => tableWith({ schema: { id: 'int', inner: 'struct<note: string>' }, properties: MAPPED }, rows)

  test("brings no other table's column mapping along", async () => {
    const copy = await tableWith({ schema: (await (await mapped()).describe()).schema }, rows)
    const unmapped = JSON.stringify((await copy.describe()).schema)
    await copy.setProperties(MAPPED)
    expect(await copy.toArray()).toEqual(rows)
    expect(unmapped).not.toContain('columnMapping')
  })

  test('adds columns that start empty', async () => {
    const table = await mapped()
    const [id, inner] = (await table.describe()).schema.fields
    await table.dropColumn('inner')
    await table.addColumns(only(inner))
    await table.addColumns(only({ ...id, name: 'other' }))
    expect(await table.toArray()).toEqual([{ id: 1, inner: null, other: null }])
  })

  test("keeps the table's own mapping in an overwrite", async () => {
    const table = await mapped()
    const { schema } = await table.describe()
    await table.overwrite(rows, { schema })
    expect((await table.describe()).schema).toEqual(schema)
  })
})

test.each([
  ['variantType', { type: 'variant' }],
  ['identityColumns', { type: 'long', metadata: { 'delta.identity.start': 1, 'delta.identity.step': 1 } }],
])('a column cannot use %s without the protocol saying so', async (feature, field) => {
  const schema = only({ name: 'more', ...field })
  const table = await tableWith({ schema: { id: 'int' } })
  await expect(table.addColumns(schema)).rejects.toMatchObject(failure('UNSUPPORTED', feature))
  await expect(tableWith({ schema })).rejects.toMatchObject(failure('UNSUPPORTED', feature))
})

test('setting properties to what they are commits nothing', async () => {
  const table = await tableWith({ schema: { id: 'int' }, properties: MAPPED })
  expect(await table.setProperties({ ...MAPPED, absent: null })).toMatchObject({ committed: false, version: 0 })
})

describe('the change feed across a new schema', () => {
  const properties = { 'delta.enableChangeDataFeed': 'true' }

  test.each([
    ['array<int>', [1], 'array<date>'],
    ['struct<a: int>', { a: 1 }, 'struct<b: int>'],
    ['map<string, struct<a: long>>', { k: { a: 1 } }, 'map<string, struct<a: timestamp>>'],
  ])('is refused where %s would be misread', async (before, value, after) => {
    const table = await tableWith({ schema: { value: before }, properties }, [{ value }])
    await table.overwrite([{}], { schema: { value: after } })
    await expect(collect(table.changes())).rejects.toMatchObject(failure('UNSUPPORTED', 'one schema'))
  })

  test('goes on where a struct grew, or mapping was turned on and a field renamed', async () => {
    const table = await tableWith({ schema: { s: 'struct<a: int>' }, properties }, [{ s: { a: 1 } }])
    await table.append([{ s: { a: 2, b: 'new' } }], { evolveSchema: true })
    await table.setProperties(MAPPED)
    await table.renameColumn('s.a', 'c')
    expect((await collect(table.changes())).map(({ s }) => s)).toEqual([
      { c: 1, b: null },
      { c: 2, b: 'new' },
    ])
  })
})

test('the columns that get statistics follow a rename and a drop', async () => {
  const key = 'delta.dataSkippingStatsColumns'
  const schema = { id: 'int', idle: 'int', s: 'struct<a: int>' }
  const table = await tableWith({ schema, properties: { ...MAPPED, [key]: 'id,idle,s.a' } })
  await table.renameColumn('s', 'my t')
  await table.renameColumn('my t.a', 'b')
  await table.dropColumn('id')
  expect((await table.describe()).properties[key]).toBe('idle,`my t`.b')
})

test('vacuum honours a retention that was raised after a checkpoint dropped the tombstones', async () => {
  const key = 'delta.deletedFileRetentionDuration'
  const table = await tableWith({ schema: { id: 'int' }, properties: { [key]: 'interval 0 seconds' } }, [{ id: 1 }])
  const { location } = table
  const [first] = dataFiles(location)
  await table.overwrite([{ id: 2 }])
  const lastWeek = new Date(Date.now() - 7 * 86_400_000)
  const written = [
    ...dataFiles(location).map((file) => join(location, file)),
    ...[0, 1, 2].map((v) => logFile(location, v)),
  ]
  for (const file of written) utimesSync(file, lastWeek, lastWeek)
  await table.delete({ where: 'true' })
  await table.checkpoint()
  await table.setProperties({ [key]: 'interval 1 day' })
  expect((await (await DeltaTable.open(location)).vacuum()).files).toEqual([first])
  expect(await table.toArray({ version: 2 })).toEqual([{ id: 2 }])
})
