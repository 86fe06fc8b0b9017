import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { deferred, silentLogger } from '@millrace/core'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, it, onTestFinished } from 'vitest'
import { openLog } from '../../packages/delta/src/internal.ts'
import { Maintenance } from '../../packages/sink/src/maintenance/maintenance.ts'
import { maintenanceSpecOf } from '../../packages/sink/src/options/maintenance.ts'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { until } from '../support/until.ts'
import { aroundStorage, backdate, dataFilesIn, HOUR, inThePast, numbered, rowsOf } from './maintenance-support.ts'
import { expectRows, liveFiles, mirrorOf, newStream, newTable, rig } from './support.ts'

const DAY = 24 * HOUR
const schema = { key: 'string', n: 'long' }
const vacuumed = ({ counts }) => until('the vacuum', () => counts().vacuums > 0)

/** A file that no commit names. */
function plant(location, ageMs, path = `part-${randomUUID()}.snappy.parquet`) {
  mkdirSync(dirname(join(location, path)), { recursive: true })
  writeFileSync(join(location, path), 'PAR1')
  backdate(location, ageMs, [path])
  return path
}

describe.skipIf(!haveDeltaRs())("a sink's vacuum", () => {
  it.each(['append', 'mirror'])("in %s mode deletes old versions' and dead writers' files alone", async (mode) => {
    const { location, run, start, expectRows } = rig(newTable(undefined, { partitions: 1 }), { schema, mode })
    const inner = join(location, 'ab')
    await inThePast(8 * DAY, location, async () => {
      for (const record of numbered(2)) await run([record])
      const lake = await DeltaTable.open(location)
      await lake.optimize()
      await (await DeltaTable.create(inner, { schema })).append([{ key: 'inner', n: 1 }])
    })
    const orphan = plant(location, 8 * DAY)
    const spared = [
      plant(location, 6 * DAY),
      plant(location, 8 * DAY, 'export.parquet'),
      plant(location, 8 * DAY, `backup/part-${randomUUID()}.parquet`),
      ...dataFilesIn(location).filter((path) => path.startsWith('ab/')),
    ]
    expect(dataFilesIn(location).length).toBeGreaterThan([orphan, ...spared, ...liveFiles(location)].length)
    await vacuumed(await start())
    expect(dataFilesIn(location)).toEqual([...spared, ...liveFiles(location).map(({ path }) => path)].sort())
    await expectRows(rowsOf(numbered(2)))
    expect(await readWithDeltaRs(inner)).toEqual([{ key: 'inner', n: 1 }])
  })

  it("keeps the versions within the table's retention readable, however old their files are", async () => {
    const { location, run, start } = rig(newStream(), { maintenance: { compaction: false } })
    await inThePast(20 * DAY, location, async () => {
      await DeltaTable.create(location, { schema, properties: { 'delta.deletedFileRetentionDuration': '10 days' } })
      await run(numbered(9))
    })
    await (await DeltaTable.open(location)).optimize()
    const [young, old] = [plant(location, 9 * DAY), plant(location, 11 * DAY)]
    await vacuumed(await start())
    expect([young, old].map((path) => existsSync(join(location, path)))).toEqual([true, false])
    expect(await readWithDeltaRs(location, { version: 1 })).toHaveLength(9)
  })

  it('keeps live deletion vectors, and the change files of commits within the retention', async () => {
    const { location, run, start, expectRows } = rig(newTable(undefined, { partitions: 1 }), {
      schema,
      deletionVectors: true,
      changeFeed: true,
    })
    const history = [numbered(1000), [['k1']], [['k2', { n: -2 }]]]
    await inThePast(20 * DAY, location, async () => {
      await DeltaTable.create(location, { schema, properties: { 'delta.deletedFileRetentionDuration': '7 days' } })
      for (const records of history.slice(0, 2)) await run(records)
    })
    const old = dataFilesIn(location)
    await run(history[2], { sink: { maintenance: false } })
    // The files were written just before the retention begins, and their commit came within it.
    const recent = dataFilesIn(location).filter((path) => !old.includes(path))
    backdate(location, 7 * DAY + HOUR / 2, recent)
    const vectors = recent.filter((path) => path.includes('deletion_vector_'))
    expect(vectors).not.toEqual([])
    backdate(location, 20 * DAY, vectors)
    const version = await (await DeltaTable.open(location)).version()

    await vacuumed(await start())
    const isChangeFile = (path) => path.startsWith('_change_data/')
    expect(old.filter(isChangeFile)).not.toEqual([])
    expect(dataFilesIn(location).filter(isChangeFile)).toEqual(recent.filter(isChangeFile))
    await expectRows(mirrorOf(history.flat()))
    const changes = []
    for await (const change of (await DeltaTable.open(location)).changes({ fromVersion: version })) changes.push(change)
    expect(changes.map(({ n }) => Number(n)).sort()).toEqual([-2, 2])
  })

  it('spares a commit in flight where the retention is zero', async () => {
    const { location, start, expectRows } = rig(newStream(), { maintenance: false })
    await DeltaTable.create(location, { schema, properties: { 'delta.deletedFileRetentionDuration': '0 hours' } })
    const [held, released] = [deferred(), deferred()]
    aroundStorage('putIfAbsent', (call) => held.resolve() ?? released.promise.then(call))
    const written = (await start()).write(numbered(5))
    await held.promise
    const orphan = plant(location, 2 * HOUR)
    const other = rig(newStream(), { location, maintenance: { intervalMs: 5, vacuum: { intervalMs: 1 } } })
    await vacuumed(await other.start())
    expect(existsSync(join(location, orphan))).toBe(false)
    released.resolve()
    await written
    await expectRows(rowsOf(numbered(5)))
  })

  it('deletes nothing if the retention is raised while the files are listed', async () => {
    const lake = await DeltaTable.create(tempFolder(), { schema })
    const orphan = plant(lake.location, 8 * DAY)
    aroundStorage('list', async function* (call, _location, folder) {
      yield* call()
      if (folder === '') await lake.setProperties({ 'delta.deletedFileRetentionDuration': '30 days' })
    })
    await expect(lake.vacuum()).rejects.toMatchObject({ code: 'CONFLICT' })
    expect(existsSync(join(lake.location, orphan))).toBe(true)
  })

  it('is done at the start of a process when it is due, and not again by the next', async () => {
    const { location, run, start } = rig(newStream(), { schema })
    await inThePast(9 * HOUR, location, () => run(numbered(3)))
    const first = plant(location, 8 * DAY)
    const running = await start()
    await until('the note', () => existsSync(join(location, '_millrace/vacuum.json')))
    await running.app.stop()
    const second = plant(location, 8 * DAY)
    await run(numbered(3, 3))
    expect([first, second].map((path) => existsSync(join(location, path)))).toEqual([false, true])

    writeFileSync(join(location, '_millrace/vacuum.json'), 'damaged')
    await vacuumed(await start())
    expect(existsSync(join(location, second))).toBe(false)
  })

  it('is left to the owner of the lead partition, like all maintenance', async () => {
    const location = tempFolder()
    await inThePast(9 * HOUR, location, async () => (await DeltaTable.create(location, { schema })).append([{ n: 1 }]))
    const spec = { name: 'sink', ...maintenanceSpecOf({ maintenance: { intervalMs: 1, vacuum: { intervalMs: 1 } } }) }
    const open = async (partition) => {
      const [log, maintenance] = [await openLog(location), new Maintenance(spec, silentLogger, 0)]
      onTestFinished(() => maintenance.close())
      maintenance.keep(() => log, 'append')
      maintenance.assigned(partition)
      return maintenance
    }
    const [second, first] = [await open(1), await open(0)]
    await until('vacuums', () => first.counts.vacuums > 3)
    expect(second.counts.vacuums).toBe(0)
    first.revoked([0])
    const before = first.counts.vacuums
    second.assigned(0)
    await until('vacuums', () => second.counts.vacuums > 3)
    expect(first.counts.vacuums).toBeLessThanOrEqual(before + 1)
    await expectRows(location, [{ key: null, n: 1 }])
  })
})
