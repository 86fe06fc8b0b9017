import { readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { createApp } from 'millrace'
import { DeltaTable } from 'millrace/delta'
import { deltaSink } from 'millrace/sink'
import { describe, expect, it } from 'vitest'
import { askDeltaRs, haveDeltaRs, txnWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { until } from '../support/until.ts'
import { commitAsOutsider, startScenarios } from './start-scenarios.ts'
import { commitsOf, copyOf, newStream, newTable, numbered, rig, rowsOf, withLog } from './support.ts'

const single = () => newStream(undefined, { partitions: 1 })
const txnsOf = (location) => commitsOf(location).flatMap((actions) => actions.flatMap(({ txn }) => txn ?? []))

const asOutsider = (setup, offset) => withLog(setup, (log) => commitAsOutsider(log, setup.source.name, offset))

describe.skipIf(!haveDeltaRs())('where a sink starts', () => {
  startScenarios({}, asOutsider)

  it('records the offset that a function gives as a txn, where there is none', async () => {
    const { source, location, run, expectRows } = rig(single())
    await run(numbered(0, 5), { sink: false })
    await run([], { sink: { startAt: async () => 5 } })
    expect(await txnWithDeltaRs(location, `${source.name}-0`)).toBe(4)
    await run(numbered(5, 7), { sink: { startAt: () => 1 } })
    await expectRows(rowsOf(numbered(5, 7)))
  })

  it('pins all partitions in one commit, and offset 0 without a txn of -1', async () => {
    const { location, run } = rig(newStream(undefined, { partitions: 8 }), { startAt: 'latest' })
    await run()
    expect(commitsOf(location)).toHaveLength(2)
    expect(txnsOf(location).filter(({ version }) => version < 0)).toEqual([])
  })

  it('seeks once for each start when it ignores both kinds of offset', async () => {
    const { run, expectRows } = rig(single())
    await run(numbered(0, 3))
    for (const offset of [0, 0, 2, 2]) await run([], { sink: { resumeFrom: [], startAt: () => offset } })
    await expectRows(rowsOf([...numbered(0, 3), ...numbered(0, 3), ...numbered(2, 3)]))
  })

  it('does not seek again to a start that it chose before there was a table', async () => {
    const { source, location, run, expectRows } = rig(single(), {
      resumeFrom: [],
      startAt: 'latest',
      partitionBy: ['key'],
    })
    await run(numbered(0, 2))
    expect(readdirSync(join(location, '_millrace', 'starts'))).toEqual([`${source.name}-first.json`])
    await run(numbered(2, 4), { sink: false })
    await run()
    await expectRows(rowsOf(numbered(0, 4)))
  })

  it("starts after another table's rows", async () => {
    const first = rig(newStream())
    await first.run(numbered(0, 2))
    await first.run(numbered(2, 20), { sink: false })
    const second = rig(first.source, { name: 'second' }, { dataDir: first.dataDir })
    const startAt = { location: first.location }
    const refusal = async (startAt) => (await second.failure([], { sink: { startAt } })).message
    expect(await refusal({ ...startAt, name: 'frist' })).toContain('no txn action named frist-<partition>')
    expect(await refusal({ location: tempFolder() })).toContain('there is no Delta table')
    await second.run([], { sink: { startAt } })
    await second.expectRows(rowsOf(numbered(2, 20)))

    rmSync(join(first.dataDir, 'log'), { recursive: true })
    rmSync(second.location, { recursive: true })
    expect(await refusal(startAt)).toContain('those of another topic')
  })

  it("goes on from its group's offset under a new name, on the same table", async () => {
    const { source, run, expectRows } = rig(single())
    await run(numbered(0, 3))
    await run(numbered(3, 5), { sink: { name: 'renamed', consumerGroup: source.name } })
    await expectRows(rowsOf(numbered(0, 5)))
  })

  it("repeats no row under a new name when the group's offset was a commit behind", async () => {
    const { source, dataDir, run, expectRows } = rig(single())
    await run(numbered(0, 3))
    await run(numbered(3, 5), { sink: false })
    await run([], { app: { dataDir: copyOf(dataDir) } })
    await run([], { sink: { name: 'renamed', consumerGroup: source.name } })
    await expectRows(rowsOf(numbered(0, 5)))
  })

  it('stops when it is to follow a group that has lost its offsets', async () => {
    const { run, failure, expectRows } = rig(single(), { resumeFrom: ['group'] })
    await run(numbered(0, 2), { sink: { resumeFrom: ['table'] } })
    expect(await failure([], { sink: { consumerGroup: 'expired' } })).toMatchObject({
      code: 'OFFSETS_MISSING',
      message: expect.stringMatching(/group expired, which has no offset.*table's offset, 2/),
    })
    await expectRows(rowsOf(numbered(0, 2)))
  })

  it('says so when retention takes the first records of a partition, and goes on as it advises', async () => {
    const setup = rig(single())
    await setup.run()
    await setup.run(numbered(0, 3), { sink: false })
    await withLog(setup, (log, [place]) => log.trim([{ ...place, offset: 2 }]))
    expect((await setup.failure()).message).toMatch(
      /offsets 0 to 1 were deleted.*start once with resumeFrom: \['group'\]/,
    )
    await asOutsider(setup, 2)
    await setup.run([], { sink: { resumeFrom: ['group'] } })
    await setup.run()
    await setup.expectRows(rowsOf(numbered(2, 3)))
  })

  it('starts a mirror of a stream late', async () => {
    const { run, expectRows } = rig(newStream(), { mode: 'mirror', startAt: 'latest' })
    await run(numbered(0, 9), { sink: false })
    await run()
    await run([['k1', { n: -1 }], ['k2']], { sink: false })
    await run()
    await expectRows([{ key: 'k1', n: -1 }])
  })

  it('refuses a start that the topic does not have', async () => {
    const setup = rig(single())
    await setup.run(numbered(0, 6), { sink: false })
    await withLog(setup, (log, [place]) => log.trim([{ ...place, offset: 4 }]))
    const refusal = (code, text) => ({ code, message: expect.stringMatching(text) })
    const at = (startAt) => setup.failure([], { sink: { startAt } })
    expect(await at(() => 7)).toMatchObject(refusal('OFFSET_OUT_OF_RANGE', /offset 7, as startAt says.*ends at 6/))
    expect(await at(() => -1)).toMatchObject(refusal('SINK_FAILED', /partition 0, startAt gave -1/))
    expect(await at(() => JSON.parse(''))).toMatchObject(refusal('SINK_FAILED', /startAt threw/))
    await asOutsider(setup, 1)
    expect(await at('earliest')).toMatchObject(
      refusal('OFFSET_OUT_OF_RANGE', /consumer group.*offsets 1 to 3 have been deleted/),
    )
  })

  it('says so when retention passes a pinned start', async () => {
    const setup = rig(single(), { startAt: 'latest' })
    await setup.run()
    await setup.run(numbered(0, 3), { sink: false })
    await withLog(setup, (log, [place]) => log.trim([{ ...place, offset: 2 }]))
    expect((await setup.failure()).message).toContain('offsets 0 to 1 were deleted')
  })

  it('commits to the named group, or to none', async () => {
    const setup = rig(single(), { consumerGroup: 'readers' })
    const expectCommitted = (offset) =>
      withLog(setup, async (log, places) => {
        expect(await log.committedOffsets('readers', places)).toEqual([offset])
        expect(await log.committedOffsets(setup.source.name, places)).toEqual([undefined])
      })
    await setup.run(numbered(0, 2), { sink: { commitOffsets: false } })
    await expectCommitted(undefined)
    const { app } = await setup.run(numbered(2, 3))
    await expectCommitted(3)
    expect(app.describe().groupIds).toEqual(['readers'])
    await setup.expectRows(rowsOf(numbered(0, 3)))
  })

  it.each([
    [[3], /names 3, but the topic has partitions 0 to 2/],
    [() => false, /takes none/],
  ])('refuses the partitions %s', async (partitions, text) => {
    expect((await rig(newStream(), { partitions }).failure()).message).toMatch(text)
  })

  describe('with delta.setTransactionRetentionDuration', () => {
    const create = (location, interval) =>
      DeltaTable.create(location, {
        schema: { key: 'string', n: 'long' },
        properties: { 'delta.setTransactionRetentionDuration': interval },
      })

    it.each(['append', 'mirror'])("keeps an idle partition's marks young, in %s mode", async (mode) => {
      const { location, start, run, expectRows } = rig(newTable(), { mode })
      await create(location, 'interval 1 seconds')
      const { app, write } = await start()
      await write(numbered(0, 9))
      const written = Date.now()
      const marks = new Map(txnsOf(location).map(({ appId, version }) => [appId, version]))
      const renewed = () =>
        new Map(
          txnsOf(location).flatMap(({ appId, version, lastUpdated }) =>
            lastUpdated > written ? [[appId, version]] : [],
          ),
        )
      await until('every mark to be renewed', () => renewed().size === marks.size)
      expect(renewed()).toEqual(marks)
      await app.stop()
      await run()
      await expectRows(rowsOf(numbered(0, 9)))
    })

    async function expire({ source, location }) {
      await until('the txn to expire', async () => (await txnWithDeltaRs(location, `${source.name}-0`)) === null)
      await askDeltaRs({ op: 'checkpoint', location })
    }

    it("goes on from its group's offset when they expired while it was stopped", async () => {
      const setup = rig(single(), { resumeFrom: ['table'] })
      await create(setup.location, 'interval 1 seconds')
      await setup.run(numbered(0, 3))
      await expire(setup)
      await setup.run(numbered(3, 5))
      await setup.expectRows(rowsOf(numbered(0, 5)))
    })

    it("stops when the group's offset is gone too, until it is set", async () => {
      const setup = rig(single(), { commitOffsets: false })
      await create(setup.location, 'interval 1 seconds')
      await setup.run(numbered(0, 3))
      await expire(setup)
      expect(await setup.failure()).toMatchObject({
        code: 'OFFSETS_MISSING',
        message: expect.stringMatching(/partition 0.*has expired.*Set this partition's offset/),
      })
      await asOutsider(setup, 3)
      await setup.run(numbered(3, 5))
      await setup.expectRows(rowsOf(numbered(0, 5)))
    })
  })

  it("keeps one start when two owners race for 'latest'", async () => {
    const { dataDir, start, run, expectRows } = rig(single(), { startAt: 'latest' })
    await run(numbered(0, 3), { sink: false })
    const owners = await Promise.all([dataDir, copyOf(dataDir)].map((dataDir) => start({ app: { dataDir } })))
    await Promise.all(owners.map(({ write }) => write(numbered(3, 6))))
    await expectRows(rowsOf(numbered(3, 6)))
  })
})

it.each([
  [newStream, { startAt: 'newest' }, /startAt must be "earliest", "latest"/],
  [newStream, { startAt: new Date(Number.NaN) }, /startAt must be/],
  [newStream, { startAt: { location: 'x', appId: 'y' } }, /no option "appId"/],
  [newStream, { resumeFrom: ['group', 'table'] }, /table's offsets come first/],
  [newStream, { partitions: [] }, /partitions must be/],
  [newStream, { consumerGroup: 'a b' }, /consumer group/],
  [newStream, { mode: 'mirror', resumeFrom: [] }, /resumeFrom needs 'table'/],
  [newTable, { startAt: 'latest' }, /needs every key/],
  [newTable, { resumeFrom: ['table', 'group'] }, /needs every key/],
  [newStream, { deadLetters: {} }, /either a topic or a location/],
  [newStream, { deadLetters: { topic: 't' }, commitOffsets: false }, /Remove commitOffsets/],
  [newStream, { deadLetters: { location: 'x', schema: { a: 'long' } } }, /needs a transform/],
  [newStream, { deadLetters: { location: 'x', partitionBy: ['day'] } }, /day/],
])('refuses flow options that cannot work: %#', (source, options, text) => {
  expect(() => deltaSink(source(), { location: 'lake', ...options })).toThrow(text)
})

it('refuses two sinks of one app in one consumer group', () => {
  const app = createApp({ dataDir: tempFolder() })
  const sink = () => deltaSink(newStream(), { location: 'lake', consumerGroup: 'shared' })
  app.processor(sink())
  expect(() => app.processor(sink())).toThrow('already has a processor in consumer group shared')
})
