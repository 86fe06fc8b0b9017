import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { openLog, readChanges } from '@millrace/delta/internal'
import fc from 'fast-check'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, test } from 'vitest'
import { toInput, valuesOf } from '../delta/arbitraries.ts'
import { SQL_ROW, SQL_SCHEMA, TRUE_CONDITIONS } from '../delta/sql-cases.ts'
import { comparable, idsOf, millrace, range, scanAsJson, streamAsJson } from '../delta/support.ts'
import { differences, holdMerge, settled } from '../sink/mirror-support.ts'
import { changes, newTable, rig, sorted } from '../sink/support.ts'
import { cacheFolder } from '../support/cache.ts'
import { commandWorks, prerequisite } from '../support/prerequisite.ts'
import { pythonWith } from '../support/python.ts'
import { pythonJudge } from '../support/python-judge.ts'
import { tempFolder } from '../support/temp.ts'
import { canIsolate, ISOLATED } from './isolated.ts'

const VERSION = '4.0.1'
const jars = cacheFolder('spark-jars')
const haveJar = (name: string) =>
  existsSync(join(jars, `${name}-${VERSION}.jar`)) ||
  commandWorks('mvn', '-B', 'dependency:copy', `-Dartifact=io.delta:${name}:${VERSION}`, `-DoutputDirectory=${jars}`)
const present = prerequisite(
  canIsolate() && commandWorks('java', '-version') && ['delta-spark_2.13', 'delta-storage'].every(haveJar),
  'the Spark tests',
  'install Java 17, Maven, Python, unshare and ip, on Linux',
)
const script = fileURLToPath(new URL('spark.py', import.meta.url))
const ask = pythonJudge(() => [...ISOLATED, pythonWith([`pyspark==${VERSION}`, 'pyarrow==27.0.0']), script], {
  DELTA_JARS: jars,
  SPARK_LOCAL_IP: '127.0.0.1',
  SPARK_LOCAL_HOSTNAME: 'localhost',
})

const query = (sql: string) => ask({ op: 'query', sql })
const named = ({ location }) => `delta.\`${location}\``
const rows = (from, to) => range(from, to).map((id) => ({ id, part: `p/${id % 2}`, s: { a: id, b: 'x' } }))
const schema = { id: 'int', part: 'string', s: 'struct<a: long, b: string>' }

async function expectSame(table) {
  const described = await table.describe()
  expect(comparable(await query(`select * from ${named(table)}`), described.schema)).toEqual(
    comparable(await scanAsJson(table.location), described.schema),
  )
}

describe.skipIf(!present)('Spark', () => {
  test('reads deletion vectors and the change feed, and we read its own', async () => {
    const properties = { 'delta.enableDeletionVectors': 'true', 'delta.enableChangeDataFeed': 'true' }
    const table = await DeltaTable.create(tempFolder(), { schema, partitionBy: ['part'], properties })
    await table.append(rows(0, 10))
    await table.delete({ where: 'id in (1, 2)' })
    await table.update({ where: 'id = 3', set: { 's.b': `'updated'` } })
    await table.merge([...rows(9, 11), { id: 4, gone: true }], { key: ['id'], deleteWhen: (row) => row.gone })
    await table.checkpoint()
    expect(idsOf(await query(`select id from ${named(table)}`))).toEqual([0, 3, 5, 6, 7, 8, 9, 10])
    await query(`delete from ${named(table)} where id = 5`)
    await table.delete({ where: 'id = 7' })
    await table.restore({ version: 3 })
    await expectSame(table)
    const feed = await readChanges(await openLog(table.location))
    const ours = await streamAsJson(feed)
    expect(new Set(ours.map((row) => row._change_type)).size).toBe(4)
    expect(comparable(await query(`select * from table_changes('${named(table)}', 0)`), feed.schema)).toEqual(
      comparable(ours, feed.schema),
    )
  })

  test('reads a mirror with deletion vectors and its change feed, and compacts it', async () => {
    const options = { schema: { n: 'long' }, deletionVectors: true, changeFeed: true }
    const lake = rig(newTable(undefined, { partitions: 2 }), options)
    const running = await lake.start()
    const merge = holdMerge()
    const model = new Map()
    const feed = []
    for (const round of range(0, 24)) {
      const [before, records] = [new Map(model), changes(round, 40, 600)]
      for (const [key, value] of records) value ? model.set(key, { key, ...value }) : model.delete(key)
      feed.push(...differences(before, model))
      await running.write(records)
      // The merge lands late, so its file has a deletion vector from the start.
      if (round === 18) await merge.reached.then(merge.release).then(() => settled(running))
      if (round === 19) expect(sorted(await query(`select * from ${named(lake)}`))).toEqual(sorted([...model.values()]))
      if (round === 20) await ask({ op: 'command', sql: `optimize ${named(lake)}` })
    }
    await running.app.stop()
    expect(sorted(await query(`select * from ${named(lake)}`))).toEqual(sorted([...model.values()]))
    const read = await query(`select _change_type as change, key, n from table_changes('${named(lake)}', 0)`)
    expect(sorted(read)).toEqual(sorted(feed))
  })

  test.each(['name', 'id'])('reads renamed and dropped columns, mapped by %s, and writes after us', async (mode) => {
    const properties = {
      'delta.columnMapping.mode': mode,
      'delta.checkpointPolicy': 'v2',
      'delta.enableInCommitTimestamps': 'true',
    }
    const table = await DeltaTable.create(tempFolder(), { schema, partitionBy: ['part'], properties })
    await table.append(rows(0, 2))
    await table.renameColumn('part', 'the part')
    await table.renameColumn('s.a', 'z')
    await table.dropColumn('s.b')
    await table.addColumns({ note: 'string' })
    await table.append([{ id: 2, note: 'new' }])
    await table.checkpoint()
    expect(await query(`select * from ${named(table)} where s.z = 1`)).toEqual([
      { id: 1, 'the part': 'p/1', s: { z: 1 }, note: null },
    ])
    await query(`insert into ${named(table)} values (3, 'q', named_struct('z', 3L), 'spark')`)
    expect(idsOf(await table.toArray())).toEqual([0, 1, 2, 3])
    await expectSame(table)
  })

  test('reads random values of every type, registered by describe --ddl, and we read its copy', async () => {
    const types = [
      'boolean',
      'byte',
      'short',
      'int',
      'long',
      'float',
      'double',
      'string',
      'binary',
      'date',
      'timestamp',
      'timestamp_ntz',
      'decimal(9,3)',
      'decimal(18,18)',
      'decimal(38,10)',
      'array<array<string>>',
      'map<date, struct<a: array<long>>>',
    ]
    const table = await DeltaTable.create(tempFolder(), {
      schema: Object.fromEntries(types.map((type, index) => [`c${index}`, type])),
    })
    const described = await table.describe()
    const given = fc.sample(valuesOf(described.schema), { numRuns: 300, seed: 1 })
    await table.append(given.map((row) => toInput(row, described.schema)))
    await query(
      (await millrace(['delta', 'describe', table.location, '--ddl', '--engine', 'spark', '--name', 'everything']))
        .stdout,
    )
    expect(comparable(await query('select * from everything'), described.schema)).toEqual(
      comparable(given, described.schema),
    )
    const location = tempFolder()
    await query(`create table ${named({ location })} using delta as select * from everything`)
    expect(comparable(await scanAsJson(location), described.schema)).toEqual(comparable(given, described.schema))
  })

  test('finds true every condition that we do', async () => {
    const table = await DeltaTable.create(tempFolder(), { schema: SQL_SCHEMA })
    await table.append([SQL_ROW])
    const [results] = await query(
      `select ${TRUE_CONDITIONS.map((condition, index) => `(${condition}) as r${index}`).join()} from ${named(table)}`,
    )
    expect(TRUE_CONDITIONS.filter((_, index) => results[`r${index}`] !== true)).toEqual([])
  })
})
