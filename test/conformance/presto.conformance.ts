import { randomUUID } from 'node:crypto'
import { existsSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, onTestFinished, test } from 'vitest'
import { idsOf, logFile, millrace, range } from '../delta/support.ts'
import { condaProgram } from '../support/conda.ts'
import { deltaRsPython, haveDeltaRs } from '../support/delta-rs.ts'
import { prerequisite } from '../support/prerequisite.ts'
import { pythonJudge } from '../support/python-judge.ts'
import { canIsolate, ISOLATED } from './isolated.ts'

const program = canIsolate() ? condaProgram('presto-server', 'presto-server') : undefined
const present =
  prerequisite(program !== undefined, 'the Presto tests', 'install micromamba, unshare and ip, on Linux') &&
  haveDeltaRs()
const script = fileURLToPath(new URL('presto.py', import.meta.url))
const ask = pythonJudge(() => [...ISOLATED, deltaRsPython(), script], { PRESTO_ENV: dirname(dirname(program ?? '')) })

const query = (sql: string) => ask({ op: 'query', sql })
const from = ({ location }, suffix = '') => `delta."$path$"."file://${location}${suffix}"`

/** Presto lower-cases paths, and the names of temporary folders have capitals. */
function create(options) {
  const location = join(tmpdir(), `millrace-${randomUUID()}`)
  onTestFinished(() => rmSync(location, { recursive: true, force: true }))
  return DeltaTable.create(location, options)
}

describe.skipIf(!present)('Presto reads default tables', () => {
  test('every primitive type, with filters', async () => {
    const schema = {
      id: 'int',
      b: 'boolean',
      y: 'byte',
      h: 'short',
      n: 'long',
      f: 'float',
      x: 'double',
      s: 'string',
      bin: 'binary',
      day: 'date',
      ts: 'timestamp',
      d9: 'decimal(9,2)',
      d18: 'decimal(18,4)',
      d38: 'decimal(38,0)',
    }
    const table = await create({ schema })
    const plain = {
      id: 1,
      b: true,
      y: -128,
      h: 32767,
      n: 9007199254740993n,
      f: 1.5,
      x: -2.25,
      s: 'é😀',
      day: '2024-02-29',
      d9: '-1234567.89',
      d18: '0.0001',
      d38: '-12345678901234567890123456789012345678',
    }
    await table.append([{ ...plain, bin: Buffer.of(0, 255), ts: '2024-02-29T10:11:12.345678Z' }, { id: 2 }])
    await table.append([{ id: 3, n: 9007199254740992n, s: 'z' }])
    const rows = await query(`select * from ${from(table)} order by id`)
    expect(rows[0]).toEqual({ ...plain, bin: 'AP8=', ts: '2024-02-29 10:11:12.345' })
    expect(rows[1]).toEqual({ ...Object.fromEntries(Object.keys(schema).map((name) => [name, null])), id: 2 })
    for (const where of [
      'n = 9007199254740993',
      `s > 'z'`,
      `d38 = decimal '${plain.d38}'`,
      'd9 < 0',
      `day = date '2024-02-29'`,
      'x < 0',
      'b',
    ]) {
      expect(idsOf(await query(`select id from ${from(table)} where ${where}`)), where).toEqual([1])
    }
  })

  test('partitioned', async () => {
    const table = await create({
      schema: { id: 'int', x: 'string', day: 'date', ts: 'timestamp', n: 'long' },
      partitionBy: ['x', 'day', 'ts', 'n'],
    })
    const values = ['plain', 'R&D', 'A/A', 'x%3Ay', '13:00', 'a b', null]
    await table.append(values.map((x, id) => ({ id, x, day: '2024-01-02', ts: '2024-01-02T03:04:05Z', n: id % 2 })))
    expect(await query(`select * from ${from(table)} order by id`)).toEqual(
      values.map((x, id) => ({ id, x, day: '2024-01-02', ts: '2024-01-02 03:04:05.000', n: id % 2 })),
    )
    expect(idsOf(await query(`select id from ${from(table)} where n = 1 and x <> 'R&D'`))).toEqual([3, 5])
  })

  test('nested', async () => {
    const table = await create({
      schema: {
        id: 'int',
        s: 'struct<a: int not null, t: struct<b: string>>',
        list: 'array<int>',
        m: 'map<string, array<struct<c: long>>>',
      },
    })
    await table.append([
      { id: 1, s: { a: 1, t: { b: 'x' } }, list: [null, 1], m: { k: [{ c: 5 }] } },
      { id: 2, s: { a: 2 }, list: [], m: {} },
      { id: 3 },
    ])
    const columns = `s.a a, s.t.b b, json_format(cast(list as json)) list, element_at(m, 'k')[1].c c, cardinality(m) size`
    expect(await query(`select ${columns} from ${from(table)} order by id`)).toEqual([
      { a: 1, b: 'x', list: '[null,1]', c: 5, size: 1 },
      { a: 2, b: null, list: '[]', c: null, size: 0 },
      { a: null, b: null, list: null, c: null, size: null },
    ])
  })

  test('after every command, a checkpoint and log clean-up, and at an earlier version', async () => {
    const table = await create({
      schema: { id: 'int', part: 'string', x: 'double' },
      partitionBy: ['part'],
      properties: { 'delta.logRetentionDuration': 'interval 0 seconds' },
    })
    for (const id of range(0, 8))
      await table.append([{ id, part: id % 2 ? 'odd' : null, x: 0.5 }], { txn: { appId: 'app', version: id } })
    await table.delete({ where: 'id = 0' })
    expect((await table.update({ where: 'id = 1', set: { id: '10' } })).version).toBe(10)
    await table.merge([{ id: 11, part: 'odd' }], { key: ['id'] })
    await table.optimize()
    await table.overwrite([{ id: 12, added: 'new' }], { evolveSchema: true })
    expect(existsSync(logFile(table.location, 9))).toBe(false)
    expect(await query(`select id, added from ${from(table)}`)).toEqual([{ id: 12, added: 'new' }])
    expect(idsOf(await query(`select id from ${from(table, '@v10')}`))).toEqual([...range(2, 8), 10])
    await table.restore({ version: 12 })
    await table.vacuum({ retentionHours: 0, force: true })
    expect(idsOf(await query(`select id from ${from(table)}`))).toEqual([...range(2, 8), 10, 11])
  })

  test('through the SQL that describe --ddl prints, over many pages', async () => {
    const table = await create({ schema: { id: 'long', few: 'string', many: 'string' } })
    await table.append(
      range(0, 100_000).map((id) => ({
        id,
        few: id % 10 ? `k${id % 100}` : null,
        many: String(id >> 1).padStart(60, 'x'),
      })),
    )
    await query(
      (
        await millrace(['delta', 'describe', table.location, '--ddl', '--engine', 'presto', '--name', 'events'])
      ).stdout.replace(/;\n$/, ''),
    )
    expect(
      await query('select sum(id) total, count(distinct few) few, count(distinct many) many from delta.default.events'),
    ).toEqual([{ total: 4_999_950_000, few: 90, many: 50_000 }])
  })
})
