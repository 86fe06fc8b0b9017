// Each of these broke a peer in production. The ones about lost replies are in s3.test.ts.
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, test } from 'vitest'
import { askDeltaRs, haveDeltaRs, readWithDeltaRs, txnWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { actionsAt, comparable, dataFiles, idsOf, logFile, range, scanAsJson } from './support.ts'

async function expectBothRead(table, rows) {
  const { schema } = await table.describe()
  expect(comparable(await scanAsJson(table.location), schema)).toEqual(comparable(rows, schema))
  expect(comparable(await readWithDeltaRs(table.location), schema)).toEqual(comparable(rows, schema))
}

async function expectBothFind(table, ids, where, theirs = where) {
  expect(idsOf(await table.toArray({ where })), where).toEqual(ids)
  expect(idsOf(await readWithDeltaRs(table.location, { where: theirs })), theirs).toEqual(ids)
}

describe.skipIf(!haveDeltaRs())('what breaks in production', () => {
  test('a 38-digit decimal and a long past 2^53 are stored exactly, and found by equality', async () => {
    const table = await DeltaTable.create(tempFolder(), { schema: { id: 'int', d: 'decimal(38,0)', n: 'long' } })
    const rows = [0n, 1n].map((step) => ({
      id: Number(step),
      d: String(12345678901234567890123456789012345677n + step),
      n: 9007199254740992n + step,
    }))
    for (const row of rows) await table.append([row])
    await expectBothRead(table, rows)
    await expectBothFind(table, [1], 'n = 9007199254740993')
    await expectBothFind(table, [1], `d = ${rows[1].d}`, `d = cast('${rows[1].d}' as decimal(38,0))`)
  })

  test('a txn at version 0 is not taken for none', async () => {
    const table = await DeltaTable.create(tempFolder(), { schema: { id: 'int' } })
    for (const _ of range(0, 2))
      await (await DeltaTable.open(table.location)).append([{ id: 0 }], { txn: { appId: 'app-0', version: 0 } })
    await expectBothRead(table, [{ id: 0 }])
  })

  test('awkward partition values round trip, also after a checkpoint', async () => {
    const table = await DeltaTable.create(tempFolder(), { schema: { id: 'int', x: 'string' }, partitionBy: ['x'] })
    const rows = [null, undefined, '', 'R&D', 'A/A', 'x%3Ay', '13:00', 'a b+c', '?#', '日本'].map((x, id) => ({
      id,
      x,
    }))
    await table.append(rows)
    expect(dataFiles(table.location)).toContainEqual(expect.stringMatching(/^x=A%2FA\//))
    expect(actionsAt(table.location, 1).map(({ add }) => add?.path)).toContainEqual(
      expect.stringMatching(/^x=A%252FA\//),
    )
    const stored = rows.map(({ id, x }) => ({ id, x: x || null }))
    await expectBothRead(table, stored)
    await table.checkpoint()
    for (const version of [0, 1]) rmSync(logFile(table.location, version))
    await expectBothRead(table, stored)
    await expectBothFind(table, [5], `x = 'x%3Ay'`)
    expect((await table.vacuum({ retentionHours: 0, force: true })).files).toEqual([])
    await table.append([{ id: 10, x: 'A/A' }])
    await expectBothFind(table, [4, 10], `x = 'A/A'`)
  })

  test('compaction beside appends: both succeed, with the same rows', async () => {
    const table = await DeltaTable.create(tempFolder(), { schema: { id: 'int' } })
    const compactor = await DeltaTable.open(table.location)
    const compactions = []
    for (const round of range(0, 5)) {
      await table.append([{ id: round * 4 }])
      await table.append([{ id: round * 4 + 1 }])
      const appends = [2, 3].map((offset) => table.append([{ id: round * 4 + offset }]))
      compactions.push((await Promise.all([compactor.optimize(), ...appends]))[0])
    }
    expect(compactions.map(({ committed }) => committed)).toEqual([true, true, true, true, true])
    await expectBothRead(
      table,
      range(0, 20).map((id) => ({ id })),
    )
  })

  test('insert, update, delete and insert of one key in one batch give one row', async () => {
    const table = await DeltaTable.create(tempFolder(), { schema: { id: 'int', v: 'string' } })
    await table.merge([{ id: 1, v: 'a' }, { id: 1, v: 'b' }, { id: 1 }, { id: 1, v: 'c' }], {
      key: ['id'],
      deleteWhen: (row) => !row.v,
    })
    await expectBothRead(table, [{ id: 1, v: 'c' }])
  })

  test('a null struct whose child is NOT NULL is accepted; [null, 1], [] and null are kept apart', async () => {
    const table = await DeltaTable.create(tempFolder(), {
      schema: { s: 'struct<a: int not null>', list: 'array<int>' },
    })
    const rows = [
      { s: null, list: [null, 1] },
      { s: { a: 1 }, list: [] },
      { s: null, list: null },
    ]
    await table.append(rows)
    await expectBothRead(table, rows)
  })

  test('Infinity, NaN and a timestamp between milliseconds give valid statistics that skip no row', async () => {
    const table = await DeltaTable.create(tempFolder(), { schema: { id: 'int', x: 'double', at: 'timestamp' } })
    await table.append(
      [1, Number.POSITIVE_INFINITY, Number.NaN].map((x, id) => ({ id, x, at: '1970-01-01T00:00:04.000500Z' })),
    )
    expect(Object.keys(JSON.parse(actionsAt(table.location, 1)[1].add.stats).maxValues)).toEqual(['id', 'at'])
    await expectBothFind(table, [1, 2], 'x > 1')
    await table.append([0, -0].map((x) => ({ id: 3, x })))
    expect(actionsAt(table.location, 2)[1].add.stats).toContain(
      '"minValues":{"id":3,"x":-0.0},"maxValues":{"id":3,"x":0}',
    )
    await expectBothFind(table, [0], 'x = 1')
    await expectBothFind(table, [0, 1, 2], `at > '1970-01-01T00:00:04.0004Z'`)
    await expectBothFind(table, [], `at < '1970-01-01T00:00:04.0004Z'`)
  })

  test.each(['the older commits are deleted', '_last_checkpoint was never written'])(
    'a checkpoint opens with all files and txns when %s',
    async (what) => {
      const properties = { 'delta.setTransactionRetentionDuration': 'interval 1 days' }
      const table = await DeltaTable.create(tempFolder(), { schema: { id: 'int' }, properties })
      for (const id of range(0, 12)) await table.append([{ id }], { txn: { appId: `app-${id}`, version: id } })
      for (const version of range(0, 10)) rmSync(logFile(table.location, version))
      if (what.startsWith('_last')) rmSync(join(table.location, '_delta_log/_last_checkpoint'))
      await expectBothRead(
        table,
        range(0, 12).map((id) => ({ id })),
      )
      expect(Object.keys((await (await DeltaTable.open(table.location)).describe()).txns)).toHaveLength(12)
      expect(await txnWithDeltaRs(table.location, 'app-3')).toBe(3)
    },
  )

  test('large files, with many pages and outgrown dictionaries, read the same on both sides', async () => {
    const schema = { id: 'long', few: 'string', many: 'string', flag: 'boolean', list: 'array<int>' }
    const table = await DeltaTable.create(tempFolder(), { schema })
    const rows = range(0, 45_000).map((id) => ({
      id,
      few: id % 1000 < 50 ? null : `k${id % 300}`,
      many: `${id >> 1}`.padStart(80, 'x'),
      flag: id % 7 === 0 ? null : id % 3 === 0,
      list: id % 5 === 0 ? null : range(0, id % 3),
    }))
    await table.append(rows)
    await expectBothRead(table, rows)
    await askDeltaRs({ op: 'update', location: table.location, values: { few: `'new'` }, where: 'id = 7' })
    rows[7].few = 'new'
    const described = await table.describe()
    expect(comparable(await scanAsJson(table.location), described.schema)).toEqual(comparable(rows, described.schema))
  })
})
