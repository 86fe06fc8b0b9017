import { readdirSync, renameSync } from 'node:fs'
import { join } from 'node:path'
import { MillraceError } from '@millrace/core'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { KeyIndex } from '../../packages/sink/src/mirror/key-index.ts'
import { askDeltaRs, haveDeltaRs } from '../support/delta-rs.ts'
import { filesOf, holdMerge, mergesOf, settled } from './mirror-support.ts'
import { changes, commitsOf, copyOf, mirrorOf, newTable, rig, upTo } from './support.ts'

const options = { schema: { n: 'long' }, deletionVectors: true }
const fill = (count, n = -1, first = 0) => upTo(count).map((id) => [`k${first + id}`, { n }])
const onePartition = () => newTable(undefined, { partitions: 1 })
const total = (files, name) => files.reduce((sum, file) => sum + file[name], 0)
const propertiesOf = (location) =>
  commitsOf(location)
    .flat()
    .findLast(({ metaData }) => metaData).metaData.configuration

/** Sixteen files of ten rows, whose merge is held back. */
async function withHeldMerge() {
  const made = rig(onePartition(), options)
  const running = await made.start()
  const hold = holdMerge()
  const records = fill(160)
  for (const round of upTo(16)) await running.write(records.slice(round * 10, round * 10 + 10))
  await hold.reached
  return { ...made, running, records, release: () => Promise.resolve(hold.release()).then(() => settled(running)) }
}

describe.skipIf(!haveDeltaRs())('a mirror with deletion vectors', () => {
  it('rewrites no data file to apply a change', async () => {
    const { location, start, expectRows } = rig(newTable(), options)
    const { write, counts } = await start()
    await write(fill(300))
    const first = await filesOf(location)
    const later = [
      [['k1', { n: 1 }], ['k2']],
      [['k3', { n: 3 }], ['k1'], ['k4'], ['k2', { n: 2 }]],
    ]
    for (const records of later) await write(records)
    await expectRows(mirrorOf([...fill(300), ...later.flat()]))
    const files = await filesOf(location)
    expect(files.map(({ path }) => path)).toEqual(expect.arrayContaining(first.map(({ path }) => path)))
    expect(total(files, 'deleted')).toBe(4)
    expect(counts().rowsWritten).toBe(303)
  })

  it('keeps files and deleted rows few, in commits that change no data', async () => {
    const { location, start, expectRows, warnings } = rig(onePartition(), options)
    const running = await start()
    const rounds = [fill(12_000), ...upTo(40).map((round) => changes(round, 1200, 12_000))]
    for (const records of rounds) {
      await running.write(records)
      await settled(running)
      const files = await filesOf(location)
      expect(files.length).toBeLessThanOrEqual(20)
      expect(total(files, 'deleted')).toBeLessThanOrEqual(total(files, 'rows') - total(files, 'deleted') + 10_000)
    }
    await expectRows(mirrorOf(rounds.flat()))
    const actions = mergesOf(location).flatMap((merge) => merge.flatMap(({ add, remove }) => add ?? remove ?? []))
    expect(new Set(actions.map(({ dataChange }) => dataChange))).toEqual(new Set([false]))
    expect(running.counts().rowsMerged).toBeLessThan(2 * 40 * 1200)
    expect(warnings).toEqual([])
  })

  it('purges a file that is mostly deleted rows', async () => {
    const { location, start, expectRows } = rig(onePartition(), options)
    const running = await start()
    await running.write(fill(12_000))
    await running.write(upTo(11_500).map((id) => [`k${id}`]))
    await settled(running)
    expect(await filesOf(location)).toMatchObject([{ rows: 500, deleted: 0 }])
    await expectRows(mirrorOf(fill(500, -1, 11_500)))
  })

  it('commits during a merge, which then leaves out the rows that changed', async () => {
    const { location, running, records, release, expectRows } = await withHeldMerge()
    // The first file goes altogether.
    const during = [...fill(12, 1), ['k50'], ['k159']]
    await running.write(during)
    await release()
    expect(running.counts()).toMatchObject({ merges: 1, conflicts: 0 })
    expect(await filesOf(location)).toMatchObject([{ rows: 12 }, { rows: 160, deleted: 14 }])
    const after = [['k50', { n: 2 }], ['k51'], ['k0', { n: 2 }], ['k100', { n: 2 }]]
    await running.write(after)
    await expectRows(mirrorOf([...records, ...during, ...after]))
  })

  it("takes back a merge that someone else's compaction has overtaken", async () => {
    const { location, running, records, release, expectRows, warnings } = await withHeldMerge()
    await (await DeltaTable.open(location)).optimize()
    await release()
    expect(running.counts().merges).toBe(0)
    expect(readdirSync(location).filter((name) => name.endsWith('.parquet'))).toHaveLength(17)
    await running.write([['k7']])
    await expectRows(mirrorOf([...records, ['k7']]))
    expect(warnings).toEqual([])
  })

  it('takes back a merge that was paused until a vacuum took its file', async () => {
    const { location, running, records, release, expectRows, warnings } = await withHeldMerge()
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 2 * 86_400_000, shouldAdvanceTime: true })
    onTestFinished(() => vi.useRealTimers())
    expect((await (await DeltaTable.open(location)).vacuum()).files).toHaveLength(1)
    await release()
    await expectRows(mirrorOf(records))
    expect(warnings).toMatchObject([{ reason: expect.stringContaining('not safe from vacuum') }])
    await running.write([['k7']])
    await settled(running)
    expect(running.counts().merges).toBe(1)
  })

  it('builds its index anew when a merge finds it damaged', async () => {
    const { location, start, expectRows } = rig(onePartition(), options)
    const running = await start()
    const follow = vi.spyOn(KeyIndex.prototype, 'follow')
    onTestFinished(() => follow.mockRestore())
    await running.write(fill(1))
    follow.mock.contexts[0].lists.get = () => {
      throw new MillraceError('STORE_DAMAGED', 'A block fails its checksum.')
    }
    for (const id of upTo(16)) {
      await running.write(fill(1, -1, id + 1))
      await settled(running)
    }
    expect(await filesOf(location)).toHaveLength(1)
    await expectRows(mirrorOf(fill(17)))
  })

  it('lets go of a partition that needs no merge, while it merges another', async () => {
    const running = await rig(newTable(undefined, { partitions: 2 }), options).start()
    const positions = await running.emit(fill(80))
    await running.app.drain()
    const first = fill(80).filter((_, at) => positions[at].partition === 0)
    const second = fill(80).filter((_, at) => positions[at].partition === 1)
    for (const record of first.slice(0, 14)) await running.write([record])
    const follow = vi.spyOn(KeyIndex.prototype, 'follow')
    onTestFinished(() => follow.mockRestore())
    await running.write([first[14], second[0]])
    await settled(running)
    expect(running.counts().merges).toBe(1)
    expect(follow.mock.lastCall[2]).toEqual([0])
  })

  it('names a live file that a merge cannot find', async () => {
    const { location, start, warnings } = rig(onePartition(), options)
    const running = await start()
    for (const id of upTo(15)) await running.write(fill(1, -1, id))
    const [{ path }] = await filesOf(location)
    renameSync(join(location, path), join(location, 'moved'))
    await running.write(fill(1, -1, 15))
    await settled(running)
    expect(warnings).toMatchObject([{ reason: expect.stringContaining(path) }])
  })

  it.each([true, false])('keeps delta-rs from damaging it (vectors from the start: %s)', async (deletionVectors) => {
    const { location, run, expectRows } = rig(onePartition(), options)
    await run(fill(2), { sink: { deletionVectors } })
    await run(fill(1, 1))
    for (const op of ['optimize', 'vacuum']) {
      await expect(askDeltaRs({ op, location })).rejects.toThrow('Unsupported table features')
    }
    await expectRows(mirrorOf([...fill(2), ...fill(1, 1)]))
  })

  it('ends a short merge when the app stops, so that brief runs keep the files few too', async () => {
    const { location, start, run, expectRows } = rig(onePartition(), options)
    const { app, write } = await start()
    for (const id of upTo(15)) await write(fill(1, -1, id))
    await app.stop()
    await run(fill(1, -1, 15))
    expect(await filesOf(location)).toHaveLength(1)
    await expectRows(mirrorOf(fill(16)))
  })

  it('takes a file that mixes partitions apart once a row in it changes', async () => {
    const { location, start, expectRows } = rig(newTable(), options)
    const running = await start()
    await running.write(fill(90))
    await (await DeltaTable.open(location)).optimize()
    await running.write([['k1']])
    await settled(running)
    expect((await filesOf(location)).map(({ partition }) => partition).sort()).toEqual(['0', '1', '2'])
    await running.write(fill(45, 1))
    await expectRows(mirrorOf([...fill(90), ...fill(45, 1)]))
  })

  // Two apps on copies of one log are what a former owner and its successor are: each believes that it is alone.
  it('stays right while two owners race each other and compaction', async () => {
    const { dataDir, location, start, run, expectRows } = rig(newTable(), options)
    await run()
    const owners = await Promise.all([dataDir, copyOf(dataDir)].map((dataDir) => start({ app: { dataDir } })))
    const lake = await DeltaTable.open(location)
    const rounds = upTo(6).map((round) => changes(round, 40, 150))
    for (const [round, records] of rounds.entries()) {
      await Promise.all(owners.map(({ emit }) => emit(records)))
      const compacted = lake.optimize().catch(({ code }) => expect(code).toBe('CONFLICT'))
      await Promise.all([compacted, ...owners.filter((_, at) => round % 3 !== at).map(({ app }) => app.drain())])
      await expectRows(mirrorOf(rounds.slice(0, round + 1).flat()))
    }
  })

  it('shortens the retention of a table that it creates, and of no other', async () => {
    const made = rig(newTable(), options)
    await made.run(fill(1))
    expect(propertiesOf(made.location)).toMatchObject({ 'delta.deletedFileRetentionDuration': 'interval 1 day' })

    const { location, run } = rig(newTable(), options)
    await run(fill(1), { sink: { deletionVectors: false } })
    expect(commitsOf(location)[0].find(({ protocol }) => protocol).protocol.minReaderVersion).toBe(1)
    await run(fill(2))
    expect(propertiesOf(location)).toEqual({ 'delta.enableDeletionVectors': 'true' })
  })

  it('goes back to rewriting when someone turns the property off', async () => {
    const { location, start, expectRows } = rig(onePartition(), options)
    const { write } = await start()
    await write(fill(10))
    await write([['k1']])
    await (await DeltaTable.open(location)).setProperties({ 'delta.enableDeletionVectors': 'false' })
    await write([['k2']])
    expect(await filesOf(location)).toMatchObject([{ rows: 8, deleted: 0 }])
    await expectRows(mirrorOf([...fill(10), ['k1'], ['k2']]))
  })
})
