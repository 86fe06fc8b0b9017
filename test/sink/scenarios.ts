import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { askDeltaRs, txnWithDeltaRs } from '../support/delta-rs.ts'
import { until } from '../support/until.ts'
import { changes, commitsOf, copyOf, liveFiles, mirrorOf, newStream, newTable, rig, upTo } from './support.ts'

/** What a sink does on either log. */
export function sinkScenarios(appOptions) {
  it('appends a row for each record, with its offsets, and adds none on a second run', async () => {
    const { source, location, start, run, expectRows } = rig(newStream(), {}, appOptions)
    const { app, emit } = await start()
    const records = upTo(100).map((n) => [`k${n % 7}`, { n }])
    const positions = await emit(records)
    await app.drain()
    await app.stop()
    const commits = commitsOf(location).length
    await run()
    await expectRows(records.map(([key, { n }]) => ({ key, n })))
    expect(commitsOf(location)).toHaveLength(commits)
    const last = new Map(positions.map(({ partition, offset }) => [partition, offset]))
    for (const [partition, offset] of last)
      expect(await txnWithDeltaRs(location, `${source.name}-${partition}`)).toBe(offset)
  })

  it('writes each row once when only offset 0 was committed', async () => {
    const { run, expectRows } = rig(newStream(undefined, { partitions: 1 }), {}, appOptions)
    await run([['a', { n: 0 }]])
    await run([['a', { n: 1 }]])
    await expectRows([0, 1].map((n) => ({ key: 'a', n })))
  })

  it('mirrors inserts, updates and deletes, within a batch and across batches', async () => {
    const { start, expectRows } = rig(newTable(), {}, appOptions)
    const { write } = await start()
    await write([['a', { n: 1 }], ['a', { n: 2 }], ['a'], ['a', { n: 3 }], ['b', { n: 1 }], ['c', { n: 1 }], ['never']])
    await expectRows([
      { key: 'a', n: 3 },
      { key: 'b', n: 1 },
      { key: 'c', n: 1 },
    ])
    await write([['a'], ['b', { n: 2 }], ['', { n: 0 }]])
    await expectRows([
      { key: '', n: 0 },
      { key: 'b', n: 2 },
      { key: 'c', n: 1 },
    ])
    await write([[''], ['b'], ['c']])
    await expectRows([])
    await write([['a', { n: 4 }]])
    await expectRows([{ key: 'a', n: 4 }])
  })

  it('keeps a mirror right with a lost index, a stale index and outside compactions, in every order', async () => {
    const { location, dataDir, run, deleteStores, expectRows } = rig(newTable(), {}, appOptions)
    const history = []
    const change = () => {
      const records = changes(history.length, 60, 200)
      history.push(records)
      return run(records)
    }
    const stores = join(dataDir, 'stores')
    await change()
    const stale = copyOf(stores)
    const harms = {
      lose: deleteStores,
      rewind: () => {
        deleteStores()
        cpSync(stale, stores, { recursive: true })
      },
      compact: () => askDeltaRs({ op: 'optimize', location }),
      checkpoint: () => askDeltaRs({ op: 'checkpoint', location }),
    }
    for (const names of ['lose', 'rewind', 'compact', 'checkpoint', 'compact lose', '', 'compact rewind', 'lose']) {
      for (const name of names.split(' ')) await harms[name]?.()
      await change()
      await expectRows(mirrorOf(history.flat()))
    }
  })

  it("takes its partitions apart again after someone else's compaction, while it runs", async () => {
    const { location, start, expectRows } = rig(newTable(), {}, appOptions)
    const { write } = await start()
    const records = upTo(90).map((n) => [`k${n}`, { n }])
    await write(records)
    await askDeltaRs({ op: 'optimize', location })
    expect(liveFiles(location)).toMatchObject([{ rows: 90 }])
    await write([['k1', { n: -1 }]])
    await expectRows(mirrorOf([...records, ['k1', { n: -1 }]]))
    const partitions = liveFiles(location).map(({ tags }) => tags?.['millrace.partition'])
    expect([...new Set(partitions)].sort()).toEqual(['0', '1', '2'])
  })

  it.each([
    ['time', { flushIntervalMs: 20 }],
    ['rows', { flushRows: 5 }],
    ['bytes', { flushBytes: 5000 }],
  ])('commits by %s, unasked', async (_, options) => {
    const { start, expectRows } = rig(newStream(undefined, { partitions: 1 }), options, appOptions)
    const { emit, counts } = await start()
    const records = upTo(5).map((n) => ['k', { n, text: 'x'.repeat(1000) }])
    await emit(records)
    await until('a commit', () => counts().records === 5)
    await expectRows(records.map(([key, value]) => ({ key, ...value })))
  })

  it('commits what it holds when the app stops', async () => {
    const { start, expectRows } = rig(newStream(), {}, appOptions)
    const { app, emit, counts } = await start()
    await emit([['a', { n: 0 }]])
    await until('the record', () => counts().recordsTaken === 1)
    await expectRows([])
    await app.stop()
    await expectRows([{ key: 'a', n: 0 }])
  })

  it('stops at a bad record, names it, and passes it at no later start', async () => {
    const source = newStream(undefined, { partitions: 1 })
    const { run, failure, expectRows } = rig(source, { schema: { n: 'long' } }, appOptions)
    await run([['good', { n: 1 }]])
    const expected = {
      code: 'SINK_FAILED',
      place: { topic: source.name, partition: 0, offset: 1, key: 'bad' },
      message: expect.stringMatching(/partition 0 offset 1 \(key "bad"\).*Column "n" \(long\) cannot hold 1\.5/),
    }
    expect(
      await failure([
        ['bad', { n: 1.5 }],
        ['later', { n: 2 }],
      ]),
    ).toMatchObject(expected)
    expect(await failure()).toMatchObject(expected)
    await expectRows([{ key: 'good', n: 1 }])
  })

  it('fills a deleted Delta table again from the start of the topic', async () => {
    const { location, run, expectRows } = rig(newTable(), {}, appOptions)
    const records = changes(0, 50, 20)
    await run(records)
    rmSync(location, { recursive: true })
    await run()
    await expectRows(mirrorOf(records))
  })
}
