import { rmSync } from 'node:fs'
import { deferred } from '@millrace/core'
import { expect, it } from 'vitest'
import { askDeltaRs, txnWithDeltaRs } from '../support/delta-rs.ts'
import { commitsOf, newStream, numbered, rig, rowsOf } from './support.ts'

const single = () => newStream(undefined, { partitions: 1 })

/** Commits an offset without a note, for partition 0 of the topic and the group of that name. */
export async function commitAsOutsider(log, name, offset) {
  const joined = deferred()
  const membership = log.joinGroup({
    group: name,
    topics: [name],
    instanceId: 'outsider',
    sessionTimeoutMs: 10_000,
    subscription: async () => ({ owned: [], data: '' }),
    assign: (members) => members.map(() => ({ partitions: [0], data: '' })),
    onAssignment: (_, lease) => joined.resolve(lease),
    onLost() {},
    onError: joined.reject,
  })
  await (await joined.promise).commitOffsets([{ topic: name, partition: 0, offset }])
  await membership.close({ leave: true })
}

/** Where a sink starts, on either log. `asOutsider(setup, offset)` commits for the sink's group as another program. */
export function startScenarios(appOptions, asOutsider) {
  it.each([
    ['a table', { schema: { n: 'long' } }],
    ['no table before the first row', { partitionBy: ['key'] }],
  ])("keeps 'latest' where it first was, with %s", async (_, options) => {
    const { run, expectRows } = rig(newStream(), { ...options, startAt: 'latest', commitOffsets: false }, appOptions)
    await run([['before', { n: -1 }]], { sink: false })
    await run()
    await run(numbered(0, 9), { sink: false })
    await run()
    await run()
    await expectRows(rowsOf(numbered(0, 9)))
  })

  it('starts at a time, and at the end where no record is that late', async () => {
    const source = single()
    const setup = rig(source, {}, appOptions)
    const now = Date.now()
    const { app, emitter } = await setup.start({ sink: false })
    for (const [n, age] of [300, 200, 100, 250].entries()) await emitter.emit('k', { n }, { timestamp: now - age })
    await app.stop()
    await setup.run([], { sink: { startAt: new Date(now - 200) } })
    await setup.expectRows([1, 2, 3].map((n) => ({ key: 'k', n })))

    const late = rig(source, { name: `${source.name}-late` }, { ...appOptions, dataDir: setup.dataDir })
    await late.run([['k', { n: 4 }]], { sink: { startAt: new Date(now + 3_600_000) } })
    await late.expectRows([{ key: 'k', n: 4 }])
  })

  it("takes someone else's group offset before startAt, and the table's before both", async () => {
    const setup = rig(single(), { startAt: 'latest' }, appOptions)
    await setup.run(numbered(0, 6), { sink: false })
    await asOutsider(setup, 4)
    await setup.run()
    await asOutsider(setup, 1)
    await setup.run(numbered(6, 7))
    await setup.expectRows(rowsOf(numbered(4, 7)))
  })

  it("ignores the group's offset when told to", async () => {
    const setup = rig(single(), { resumeFrom: ['table'] }, appOptions)
    await setup.run(numbered(0, 3), { sink: false })
    await asOutsider(setup, 2)
    await setup.run()
    await setup.expectRows(rowsOf(numbered(0, 3)))
  })

  it.each([true, false])(
    "follows a reset of the group, once, when it ignores the table's offsets (commits: %s)",
    async (commitOffsets) => {
      const setup = rig(single(), { resumeFrom: ['group'], commitOffsets }, appOptions)
      await setup.run(numbered(0, 4))
      await setup.run()
      await asOutsider(setup, 2)
      await setup.run()
      await setup.run()
      await setup.expectRows(rowsOf([...numbered(0, 4), ...numbered(2, 4)]))
    },
  )

  it.each([
    ['at once', {}],
    ['with the first row', { partitionBy: ['key'] }],
  ])('does not resume from its own group offsets for a deleted table that is made again %s', async (_, options) => {
    const { location, run, expectRows } = rig(single(), options, appOptions)
    await run(numbered(0, 5))
    rmSync(location, { recursive: true })
    await run()
    await expectRows(rowsOf(numbered(0, 5)))
  })

  it("goes on from kafka-delta-ingest's txn actions, and leaves them for it to go on from", async () => {
    const source = single()
    const options = { name: 'web_requests', consumerGroup: source.name, resumeFrom: ['table'] }
    const { location, run, expectRows } = rig(source, options, appOptions)
    const fields = Object.entries({ key: 'string', n: 'long' }).map(([name, type]) => ({
      name,
      type,
      nullable: true,
      metadata: {},
    }))
    const ingest = (from, to) =>
      askDeltaRs({
        op: 'write',
        location,
        schema: { type: 'struct', fields },
        rows: rowsOf(numbered(from, to)),
        txn: { 'web_requests-0': to - 1 },
      })
    await run(numbered(0, 5), { sink: false })
    await ingest(0, 3)
    await run()
    expect(await txnWithDeltaRs(location, 'web_requests-0')).toBe(4)
    await run(numbered(5, 9), { sink: false })
    await ingest(5, 7)
    await askDeltaRs({ op: 'checkpoint', location })
    await run()
    await expectRows(rowsOf(numbered(0, 9)))
  })

  it('takes only the chosen partitions, and shares a table with a sink that takes the others', async () => {
    const source = newStream(undefined, { partitions: 4 })
    const { location, start, run, expectRows } = rig(source, {}, appOptions)
    const { app, emit } = await start({ sink: { partitions: [1, 3] } })
    const records = numbered(0, 40)
    const positions = await emit(records)
    await app.drain()
    expect(app.status().processors[0].partitions.map(({ partition }) => partition)).toEqual([1, 3])
    await app.stop()
    await expectRows(rowsOf(records.filter((_, at) => positions[at].partition % 2 === 1)))
    await run([], { sink: { partitions: (partition) => partition % 2 === 0, consumerGroup: `${source.name}-even` } })
    const commits = commitsOf(location).length
    await run()
    await expectRows(rowsOf(records))
    expect(commitsOf(location)).toHaveLength(commits)
  })
}
