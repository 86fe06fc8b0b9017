import { readFileSync, rmSync, truncateSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, test } from 'vitest'
import { actionsAt, collect, dataFiles, failure, filesRead, idsOf, logFile, range, tableWith } from './support.ts'

const ids = (from, to) => range(from, to).map((id) => ({ id }))

/** Commits actions as another writer would have. */
const commitRaw = (table, version, ...actions) =>
  writeFileSync(logFile(table.location, version), actions.map((action) => JSON.stringify(action)).join('\n'))

describe('skipping', () => {
  const batch = (n) =>
    range(n * 10, n * 10 + 10).map((id) => ({
      id,
      day: `2024-0${n + 1}-01`,
      s: { price: `${id}.50` },
      x: id / 2,
      note: n === 2 ? null : 'n',
    }))
  const schema = { id: 'long', day: 'date', s: 'struct<price: decimal(10,2)>', x: 'double', note: 'string' }

  test('reads only the files that can match', async () => {
    const table = await tableWith({ schema, partitionBy: ['day'] }, ...range(0, 4).map(batch))
    const cases = {
      'id = 15': 1,
      '15.5 < id': 3,
      'id in (1, 35)': 2,
      'not (id < 30)': 1,
      'id between 9 and 10 or id > 100': 2,
      'id != 3': 4,
      'id = null': 0,
      'id + 1 = 2': 4,
      's.price >= 30': 1,
      'x > 15': 1,
      'note is null': 1,
      'note is not null': 3,
      'month(day) = 2': 1,
      "day > '2024-02-01' and id < 25": 1,
    }
    for (const [where, files] of Object.entries(cases)) expect(await filesRead(table, where), where).toBe(files)
  })

  test("allows for what other writers' statistics leave out", async () => {
    const row = { x: Number.NaN, at: '1970-01-01T00:00:04.000500Z', d: '10000000000000000001', s: 'a'.repeat(40) }
    const table = await tableWith({ schema: { x: 'double', at: 'timestamp', d: 'decimal(20,0)', s: 'string' } }, [row])
    const bounds = { x: 1, at: '1970-01-01T00:00:04.000Z', d: 1e19, s: 'a'.repeat(32) }
    const stats = JSON.stringify({ numRecords: 1, minValues: bounds, maxValues: bounds })
    commitRaw(table, 2, { add: { ...actionsAt(table.location, 1)[1].add, tags: null, stats } })
    for (const where of ['x > 5', `at > '1970-01-01 00:00:04.0004'`, `d = ${row.d}`, `s = '${row.s}'`]) {
      expect(await table.toArray({ where }), where).toEqual([row])
    }
  })

  test('statistics that a checkpoint holds only as a struct still serve', async () => {
    const properties = { 'delta.checkpoint.writeStatsAsStruct': 'true', 'delta.checkpoint.writeStatsAsJson': 'false' }
    const table = await tableWith({ schema, partitionBy: ['day'], properties }, ...range(0, 4).map(batch))
    await table.checkpoint()
    const reopened = await DeltaTable.open(table.location)
    expect(await filesRead(reopened, 's.price < 10')).toBe(1)
    expect((await reopened.describe()).rows).toBe(40)
  })

  test('selects columns in the given order, and stops at the limit', async () => {
    const table = await tableWith({ schema, partitionBy: ['day'] }, batch(0), batch(1))
    rmSync(join(table.location, dataFiles(table.location)[1]))
    const rows = await table.toArray({ columns: ['s.price', 'DAY'], where: 'id > 0', limit: 1 })
    expect(JSON.stringify(rows)).toBe('[{"s.price":"1.50","day":"2024-01-01"}]')
    await expect(table.toArray({ columns: ['nope'] })).rejects.toMatchObject(
      failure('INVALID_ARGUMENT', /"nope".*id, day/),
    )
  })
})

describe('time travel', () => {
  const stamp = (table, version, iso) => utimesSync(logFile(table.location, version), new Date(iso), new Date(iso))

  test('by version and by time', async () => {
    const table = await tableWith(
      { schema: { id: 'int' }, properties: { 'delta.enableChangeDataFeed': 'true' } },
      ids(0, 1),
      ids(1, 2),
      ids(2, 3),
    )
    for (const version of range(0, 4)) stamp(table, version, `2024-01-0${version + 1}T00:00:00Z`)
    expect(idsOf(await table.toArray({ version: 2 }))).toEqual([0, 1])
    expect(idsOf(await table.toArray({ timestamp: '2024-01-03' }))).toEqual([0, 1])
    expect(idsOf(await table.toArray({ timestamp: '2024-01-03T00:59:59+01:00' }))).toEqual([0])
    expect(idsOf(await table.toArray({ timestamp: new Date() }))).toEqual([0, 1, 2])
    expect(await collect(table.changes({ fromTimestamp: '2024-01-03', toTimestamp: '2024-01-03T12:00:00Z' }))).toEqual([
      { id: 1, _change_type: 'insert', _commit_version: 2n, _commit_timestamp: '2024-01-03T00:00:00.000000Z' },
    ])
    expect(await table.history({ limit: 1 })).toMatchObject([
      { version: 3, operation: 'WRITE', timestamp: new Date('2024-01-04') },
    ])
    await expect(table.toArray({ version: 4 })).rejects.toMatchObject(failure('VERSION_NOT_FOUND', 'versions 0 to 3'))
    await expect(table.toArray({ timestamp: '2023-01-01' })).rejects.toMatchObject(
      failure('VERSION_NOT_FOUND', '2024-01-01'),
    )
    await expect(table.toArray({ timestamp: 'yesterday' })).rejects.toMatchObject(
      failure('INVALID_ARGUMENT', 'yesterday'),
    )
  })

  test('in-commit timestamps rise, and outrank file times', async () => {
    const table = await tableWith(
      { schema: { id: 'int' }, properties: { 'delta.enableInCommitTimestamps': 'true' } },
      ids(0, 1),
      ids(1, 2),
    )
    for (const version of range(0, 3)) stamp(table, version, '2000-01-01')
    const [second, first] = await table.history()
    expect(second.timestamp > first.timestamp).toBe(true)
    expect(first.timestamp.getTime()).toBe(actionsAt(table.location, 1)[0].commitInfo.inCommitTimestamp)
    expect(idsOf(await table.toArray({ timestamp: first.timestamp }))).toEqual([0])
  })

  test('the change feed is refused where it was off', async () => {
    const table = await tableWith({ schema: { id: 'int' } }, ids(0, 1))
    await table.setProperties({ 'delta.enableChangeDataFeed': 'true' })
    await table.overwrite(ids(1, 2))
    await expect(collect(table.changes({ fromVersion: 1 }))).rejects.toMatchObject(
      failure('INVALID_ARGUMENT', 'no change feed at version 1'),
    )
    expect((await collect(table.changes({ fromVersion: 2 }))).map((row) => row._change_type)).toEqual([
      'delete',
      'insert',
    ])
    expect(await collect(table.changes({ fromVersion: 4 }))).toEqual([])
    await table.overwrite([{ id: 'text' }], { schema: { id: 'string' } })
    await expect(collect(table.changes({ fromVersion: 4 }))).rejects.toMatchObject(
      failure('UNSUPPORTED', 'versions 3 and 4'),
    )
  })
})

describe('the protocol', () => {
  test('unknown actions and fields are ignored, and absolute paths followed', async () => {
    const source = await tableWith({ schema: { id: 'int' } }, ids(0, 2))
    const table = await tableWith({ schema: { id: 'int' } })
    const { add } = actionsAt(source.location, 1)[1]
    commitRaw(
      table,
      1,
      { future: { a: 1 } },
      { add: { ...add, path: pathToFileURL(join(source.location, add.path)).href, later: [1] } },
    )
    await table.checkpoint()
    expect(idsOf(await (await DeltaTable.open(table.location)).toArray())).toEqual([0, 1])
  })

  test('deleted rows are passed over in nested and absent values, across pages', async () => {
    const schema = { id: 'int', tags: 'array<array<string>>', s: 'struct<note: string, m: map<string, int>>' }
    const rows = range(0, 25_000).map((id) => ({
      id,
      tags: id % 5 === 0 ? null : range(0, id % 4).map((n) => [`é${id}`, null].slice(0, n)),
      s: id % 7 === 0 ? null : { note: id % 2 ? null : `note ${id % 9}`, m: null },
    }))
    const table = await tableWith({ schema, properties: { 'delta.enableDeletionVectors': 'true' } }, rows)
    await table.delete({ where: 'id % 3 = 0 or id between 2000 and 5000' })
    await table.delete({ where: 'id = 24998' })
    expect(dataFiles(table.location).filter((name) => name.endsWith('.parquet'))).toHaveLength(1)
    const kept = rows.filter(({ id }) => id % 3 !== 0 && (id < 2000 || id > 5000) && id !== 24_998)
    expect(await table.toArray()).toEqual(kept)
  })

  test("an inline deletion vector: the protocol's own example", async () => {
    const table = await tableWith(
      { schema: { id: 'int' }, properties: { 'delta.enableDeletionVectors': 'true' } },
      ids(0, 30),
    )
    const { add } = actionsAt(table.location, 1)[1]
    const deletionVector = {
      storageType: 'i',
      pathOrInlineDv: 'wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L',
      sizeInBytes: 40,
      cardinality: 6,
    }
    commitRaw(table, 2, { add: { ...add, deletionVector } }, { remove: { path: add.path, dataChange: true } })
    expect(idsOf(await table.toArray())).toEqual(range(0, 30).filter((id) => ![3, 4, 7, 11, 18, 29].includes(id)))
  })

  test('what is not implemented is refused by name', async () => {
    const table = await tableWith({ schema: { id: 'int' } }, ids(0, 1))
    commitRaw(table, 2, { protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures: ['icebergCompatV2'] } })
    expect(await table.toArray()).toHaveLength(1)
    for (const write of [() => table.append(ids(1, 2)), () => table.vacuum(), () => table.checkpoint()]) {
      await expect(write()).rejects.toMatchObject(failure('UNSUPPORTED', 'icebergCompatV2'))
    }
    commitRaw(table, 3, {
      protocol: { minReaderVersion: 3, minWriterVersion: 7, readerFeatures: ['catalogManaged'], writerFeatures: [] },
    })
    await expect(table.toArray()).rejects.toMatchObject(failure('UNSUPPORTED', 'catalogManaged'))
  })

  test('row tracking gives each new file fresh ids', async () => {
    const table = await tableWith({ schema: { id: 'int' } })
    commitRaw(table, 1, {
      protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures: ['domainMetadata', 'rowTracking'] },
    })
    await table.append(ids(0, 3))
    await table.checkpoint()
    await (await DeltaTable.open(table.location)).append(ids(3, 5))
    expect(actionsAt(table.location, 3).slice(1)).toMatchObject([
      { add: { baseRowId: 3, defaultRowCommitVersion: 3 } },
      { domainMetadata: { configuration: '{"rowIdHighWaterMark":4}' } },
    ])
  })
})

describe('damage is named', () => {
  const scan = async (table) => (await DeltaTable.open(table.location)).toArray()
  const threeCommits = (properties = {}) =>
    tableWith({ schema: { id: 'int' }, properties }, ids(0, 2), ids(2, 4), ids(4, 6))

  test.each([
    ['missing', (file) => rmSync(file), 'FILE_MISSING'],
    ['empty', (file) => truncateSync(file), 'FILE_DAMAGED'],
    ['cut short', (file) => truncateSync(file, readFileSync(file).length - 9), 'FILE_DAMAGED'],
    ['overwritten', (file) => writeFileSync(file, '{"add":{"size":1}}'), 'FILE_DAMAGED'],
  ])('a commit, data file or deletion vector that is %s', async (_, damage, code) => {
    const pickers = [
      (table) => logFile(table.location, 2),
      ...['.parquet', '.bin'].map(
        (end) => (table) =>
          join(
            table.location,
            dataFiles(table.location).find((name) => name.endsWith(end)),
          ),
      ),
    ]
    for (const pick of pickers) {
      const table = await threeCommits({ 'delta.enableDeletionVectors': 'true' })
      await table.delete({ where: 'id = 0' })
      const file = pick(table)
      damage(file)
      await expect(scan(table)).rejects.toMatchObject(failure(code, file))
    }
  })

  test('a damaged checkpoint is passed over while the commits remain, and named once they are gone', async () => {
    const table = await threeCommits()
    await table.checkpoint()
    const file = logFile(table.location, 3, 'checkpoint.parquet')
    truncateSync(file, 100)
    expect(await scan(table)).toHaveLength(6)
    rmSync(logFile(table.location, 0))
    await expect(scan(table)).rejects.toMatchObject(failure('FILE_DAMAGED', file))
    await table.checkpoint()
    expect(await scan(table)).toHaveLength(6)
  })

  test.each(['', 'nonsense', '{"version":99}', '{"version":1}'])(
    'a _last_checkpoint of %j does no harm',
    async (text) => {
      const table = await threeCommits()
      writeFileSync(join(table.location, '_delta_log/_last_checkpoint'), text)
      writeFileSync(logFile(table.location, 2, 'checkpoint.0000000001.0000000002.parquet'), 'one part of two')
      expect(await scan(table)).toHaveLength(6)
    },
  )

  test('one flipped bit in a page fails its checksum', async () => {
    const table = await tableWith({ schema: { text: 'string' } }, [{ text: 'pay 100' }])
    const file = join(table.location, dataFiles(table.location)[0])
    const bytes = readFileSync(file)
    bytes[bytes.indexOf('100')] ^= 8
    writeFileSync(file, bytes)
    await expect(scan(table)).rejects.toMatchObject(
      failure('FILE_DAMAGED', `${file} is damaged: a page fails its checksum`),
    )
  })

  test('a relative path cannot lead out of the table', async () => {
    const table = await threeCommits()
    commitRaw(table, 4, { add: { path: '%2E%2E/other.parquet', size: 1 } })
    await expect(scan(table)).rejects.toMatchObject(failure('FILE_DAMAGED', 'leaves the table'))
  })
})
