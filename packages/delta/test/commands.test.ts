import { existsSync, mkdirSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, test } from 'vitest'
import { actionsAt, byId, collect, dataFiles, failure, filesRead, idsOf, range, tableWith } from './support.ts'

const schema = { id: 'int not null', name: 'string' }
const rows = (from, to, name = 'old') => range(from, to).map((id) => ({ id, name }))
const FEED = { 'delta.enableChangeDataFeed': 'true' }
const VECTORS = { 'delta.enableDeletionVectors': 'true' }

describe.each([
  ['rewriting', FEED],
  ['deletion vectors', { ...FEED, ...VECTORS }],
])('changing rows by %s', (_, properties) => {
  test('merge gives one final row for each key, and its changes', async () => {
    const table = await tableWith({ schema, properties }, rows(0, 4), rows(100, 104))
    const source = [
      { id: 1, name: 'new' },
      { id: 2, gone: true },
      { id: 7, name: 'a' },
      { id: 7, name: 'b' },
      { id: 7, gone: true },
      { id: 7, name: 'c' },
      { id: 9, gone: true },
    ]
    const result = await table.merge(source, { key: ['id'], deleteWhen: (row) => row.gone === true })
    expect(result).toMatchObject({ version: 3, rowsInserted: 1, rowsUpdated: 1, rowsDeleted: 1, filesRemoved: 1 })
    expect(byId(await table.toArray({ where: 'id < 100' })).map(({ id, name }) => id + name)).toEqual([
      '0old',
      '1new',
      '3old',
      '7c',
    ])
    const changes = await collect(table.changes({ fromVersion: 3 }))
    expect(changes.map((row) => `${row._change_type} ${row.id}${row.name} ${row._commit_version}`)).toEqual([
      'update_preimage 1old 3',
      'update_postimage 1new 3',
      'delete 2old 3',
      'insert 7c 3',
    ])
  })

  test('merge can leave matched or unmatched rows alone', async () => {
    const table = await tableWith({ schema, properties }, rows(0, 2))
    await table.merge(rows(1, 3, 'inserted'), { key: ['id'], whenMatched: 'ignore' })
    await table.merge([{ id: 0, name: 'updated' }, { id: 5 }], { key: ['id'], whenNotMatched: 'ignore' })
    expect(byId(await table.toArray()).map(({ name }) => name)).toEqual(['updated', 'old', 'inserted'])
  })

  test('update takes SQL with parameters, also for a struct field', async () => {
    const table = await tableWith({ schema: { ...schema, s: 'struct<a: long, b: long>' }, properties }, rows(0, 2))
    await table.update({
      where: 'id = 1',
      set: { id: 'id + 10', name: 'name || :tail', 's.b': 'id * 2' },
      params: { tail: `'; --` },
    })
    expect(byId(await table.toArray())).toEqual([
      { id: 0, name: 'old', s: null },
      { id: 11, name: `old'; --`, s: { a: null, b: 2n } },
    ])
  })

  test('a command that changes nothing commits nothing', async () => {
    const table = await tableWith({ schema, properties }, rows(0, 2))
    const results = [
      await table.delete({ where: 'id > 5' }),
      await table.append([]),
      await table.optimize(),
      await table.restore({ version: 1 }),
    ]
    for (const result of results) expect(result).toMatchObject({ version: 1, committed: false })
  })
})

test('deletion vectors rewrite no data file, add up, and are purged by optimize', async () => {
  const table = await tableWith({ schema, properties: VECTORS }, rows(0, 70_000))
  const parquet = () => dataFiles(table.location).filter((name) => name.endsWith('.parquet'))
  const before = parquet()
  await table.delete({ where: 'id % 2 = 0' })
  await table.delete({ where: 'id > 5 and id < 69995' })
  expect(parquet()).toEqual(before)
  const { add } = actionsAt(table.location, 3).find((action) => action.add)
  expect(JSON.parse(add.stats)).toMatchObject({ numRecords: 70_000, tightBounds: false })
  await table.optimize()
  expect(actionsAt(table.location, 4).find((action) => action.add).add.deletionVector).toBeUndefined()
  for (const version of [3, 4]) expect(idsOf(await table.toArray({ version }))).toEqual([1, 3, 5, 69995, 69997, 69999])
})

test('a slip cannot widen a command to the whole table', async () => {
  const table = await tableWith({ schema }, rows(0, 2))
  const slips = [
    () => table.delete(),
    () => table.delete({}),
    () => table.update({ set: { id: '1' }, filter: 'id = 0' }),
    () => table.overwrite([], { wher: 'id = 0' }),
    () => table.overwrite([], { where: undefined }),
    () => table.vacuum({ dryrun: true }),
    () => table.overwrite({ id: 1 }),
    () => table.merge([], {}),
  ]
  for (const slip of slips) await expect(slip()).rejects.toMatchObject(failure('INVALID_ARGUMENT'))
  await expect(table.overwrite(rows(5, 6), { where: 'id < 2' })).rejects.toMatchObject(failure('INVALID_ROW', 'id < 2'))
  await expect(table.merge([{ id: 1 }], { key: ['name'] })).rejects.toMatchObject(
    failure('INVALID_ROW', '"name" is null'),
  )
  expect((await table.describe()).version).toBe(1)
})

test('a txn makes a command safe to repeat, even at the same moment', async () => {
  const table = await tableWith({ schema })
  const txn = { appId: 'loader', version: 2n ** 62n + 1n }
  const handles = await Promise.all(range(0, 4).map(() => DeltaTable.open(table.location)))
  const results = await Promise.all(handles.map((each) => each.append(rows(0, 1), { txn })))
  expect(results.filter(({ committed }) => committed)).toHaveLength(1)
  expect(dataFiles(table.location)).toHaveLength(1)
  expect(await table.txnVersion('loader')).toBe(txn.version)
  await table.checkpoint()
  expect(await (await DeltaTable.open(table.location)).txnVersion('loader')).toBe(txn.version)
})

test('overwrite can replace the schema and partitioning, and restore brings them back', async () => {
  const table = await tableWith({ schema }, rows(0, 2))
  await table.overwrite([{ id: 'x', part: 1 }], { schema: { id: 'string', part: 'int' }, partitionBy: ['part'] })
  expect(await table.toArray()).toEqual([{ id: 'x', part: 1 }])
  await table.restore({ version: 1 })
  expect(await table.toArray()).toEqual(rows(0, 2))
})

describe('column mapping', () => {
  test('rename and drop touch no data, and a reused name starts empty', async () => {
    const columns = { id: 'int', part: 'string', secret: 'string', s: 'struct<a: int, b: int>' }
    const table = await tableWith({ schema: columns, partitionBy: ['part'] }, [
      { id: 1, part: 'p', secret: 'x', s: { a: 1, b: 2 } },
    ])
    await expect(table.renameColumn('id', 'key')).rejects.toMatchObject(
      failure('INVALID_ARGUMENT', 'delta.columnMapping.mode'),
    )
    await table.setProperties({ 'delta.columnMapping.mode': 'name' })
    await table.renameColumn('part', 'the part')
    await table.renameColumn('s.a', 'z')
    await table.dropColumn('s.b')
    await table.dropColumn('secret')
    await table.addColumns({ secret: 'long' })
    expect(await table.toArray({ where: "`the part` = 'p' and s.z = 1" })).toEqual([
      { id: 1, 'the part': 'p', s: { z: 1 }, secret: null },
    ])
    expect(dataFiles(table.location)).toHaveLength(1)
  })

  test('a column that something depends on stays', async () => {
    const properties = { 'delta.columnMapping.mode': 'id', 'delta.constraints.named': 'name is not null' }
    const table = await tableWith({ schema: { ...schema, part: 'int' }, partitionBy: ['part'], properties })
    await expect(table.dropColumn('name')).rejects.toThrow('"named"')
    await expect(table.renameColumn('name', 'label')).rejects.toThrow('"named"')
    await expect(table.dropColumn('part')).rejects.toThrow('partition column')
    await expect(table.renameColumn('id', 'NAME')).rejects.toThrow('two columns')
  })
})

describe('optimize', () => {
  test('compacts within the chosen partitions, and marks no data as changed', async () => {
    const batch = (id) => ['a', 'b'].map((name) => ({ id, name }))
    const table = await tableWith({ schema, partitionBy: ['name'], properties: FEED }, batch(1), batch(2), batch(3))
    expect(await table.optimize({ where: `name = 'a'` })).toMatchObject({ version: 4, filesRemoved: 3, filesAdded: 1 })
    expect(actionsAt(table.location, 4).flatMap(({ add, remove }) => (add ?? remove)?.dataChange ?? [])).toEqual([
      false,
      false,
      false,
      false,
    ])
    expect(await collect(table.changes({ fromVersion: 4 }))).toEqual([])
  })

  test('Z-order lets a filter on either column skip most files, also when the rows spill to disk', async () => {
    const count = 160_000
    const points = range(0, count)
      .map((i) => (i * 7919) % count)
      .map((id) => ({ id, x: id % 400, y: Math.floor(id / 400) }))
    const table = await tableWith(
      { schema: { id: 'int', x: 'int', y: 'int' }, properties: { 'delta.targetFileSize': '40kb' } },
      points,
    )
    expect(await filesRead(table, 'x = 17')).toBe((await table.describe()).files)
    const { filesAdded } = await table.optimize({ zOrderBy: ['x', 'y'] })
    expect(filesAdded).toBeGreaterThan(16)
    for (const where of ['x = 17', 'y = 333']) expect(await filesRead(table, where)).toBeLessThan(filesAdded / 3)
    expect(idsOf(await table.toArray({ columns: ['id'] })).every((id, index) => id === index)).toBe(true)
    expect((await table.describe()).rows).toBe(count)
  })
})

describe('vacuum', () => {
  const age = (table, days) => {
    const then = new Date(Date.now() - days * 86_400_000)
    for (const name of dataFiles(table.location)) utimesSync(join(table.location, name), then, then)
  }

  test('keeps what was removed recently, however old the file, unless forced', async () => {
    const table = await tableWith({ schema }, rows(0, 2))
    const [old] = dataFiles(table.location)
    writeFileSync(join(table.location, 'orphan.parquet'), 'x')
    await table.overwrite(rows(2, 3))
    age(table, 8)
    writeFileSync(join(table.location, 'being-written.parquet'), 'x')
    expect(await table.vacuum()).toEqual({ files: ['orphan.parquet'], bytes: 1 })
    await expect(table.vacuum({ retentionHours: 1 })).rejects.toMatchObject(failure('INVALID_ARGUMENT', 'force'))
    expect((await table.vacuum({ retentionHours: 0, force: true, dryRun: true })).files).toEqual([
      'being-written.parquet',
      old,
    ])
    expect(await table.toArray({ version: 1 })).toHaveLength(2)
    await table.vacuum({ retentionHours: 0, force: true })
    await expect(table.restore({ version: 1 })).rejects.toMatchObject(failure('FILE_MISSING', old))
    expect(await table.toArray()).toEqual(rows(2, 3))
  })

  test('a retention longer than the table keeps tombstones for is honoured', async () => {
    const table = await tableWith(
      { schema, properties: { 'delta.deletedFileRetentionDuration': 'interval 0 seconds' } },
      rows(0, 2),
    )
    await table.overwrite([])
    age(table, 8)
    expect((await table.vacuum({ retentionHours: 24 })).files).toEqual([])
    expect((await table.vacuum()).files).toHaveLength(1)
  })

  test('leaves live deletion vectors, foreign files and tables inside this one', async () => {
    const table = await tableWith({ schema, properties: VECTORS }, rows(0, 5))
    await table.delete({ where: 'id = 1' })
    await table.delete({ where: 'id = 2' })
    const inner = await DeltaTable.create(join(table.location, 'dead-letters'), { schema })
    await inner.append(rows(0, 1))
    mkdirSync(join(table.location, '_hidden'))
    for (const name of ['README.md', '_hidden/x.parquet']) writeFileSync(join(table.location, name), 'x')
    expect((await table.vacuum({ retentionHours: 0, force: true })).files).toEqual([
      expect.stringMatching(/^deletion_vector/),
    ])
    expect(idsOf(await table.toArray())).toEqual([0, 3, 4])
    expect(existsSync(join(table.location, 'README.md'))).toBe(true)
  })
})
