import { readdirSync, rmSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { deferred } from '@millrace/core'
import { codec, stream } from 'millrace'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { readAll } from '../contracts/log-support.ts'
import { askDeltaRs, haveDeltaRs } from '../support/delta-rs.ts'
import { until } from '../support/until.ts'
import { sinkScenarios } from './scenarios.ts'
import { changes, commitsOf, copyOf, liveFiles, mirrorOf, newStream, newTable, rig, upTo, withLog } from './support.ts'

const refusal = (text) => ({ code: 'SINK_FAILED', message: expect.stringMatching(text) })

describe.skipIf(!haveDeltaRs())('a sink on the embedded log', () => {
  sinkScenarios({})

  // Two apps on copies of one log are what a former owner and its successor are: each believes that it is alone.
  it.each([
    ['append', (records) => records.map(([key, value]) => ({ key, n: value?.n ?? null }))],
    ['mirror', mirrorOf],
  ])('in %s mode writes each record once when two owners race for every commit', async (mode, rowsOf) => {
    const { dataDir, location, start, run, expectRows } = rig(newTable(), { mode })
    await run([], { sink: false })
    const owners = await Promise.all([dataDir, copyOf(dataDir)].map((dataDir) => start({ app: { dataDir } })))
    const rounds = upTo(12).map((round) => changes(round, 40, 50))
    for (const [round, records] of rounds.entries()) {
      await Promise.all(owners.map(({ emit }) => emit(records)))
      // In two rounds of three, one is paused with a full buffer while the other commits.
      await Promise.all(owners.filter((_, at) => round % 3 !== at).map(({ app }) => app.drain()))
    }
    await expectRows(rowsOf(rounds.flat()))
    expect(owners[0].counts().records + owners[1].counts().records).toBe(480)
    await Promise.all(owners.map(({ app }) => app.stop()))
    const added = commitsOf(location).flatMap((actions) => actions.flatMap(({ add }) => add?.path ?? []))
    expect(
      readdirSync(location)
        .filter((name) => name.endsWith('.parquet'))
        .sort(),
    ).toEqual(added.sort())
  })

  it('keeps a mirror right while two owners race each other and compaction', async () => {
    const { dataDir, location, start, run, expectRows } = rig(newTable(), { schema: { n: 'long' } })
    await run()
    const owners = await Promise.all([dataDir, copyOf(dataDir)].map((dataDir) => start({ app: { dataDir } })))
    const lake = await DeltaTable.open(location)
    const rounds = upTo(9).map((round) => changes(round, 40, 150))
    for (const [round, records] of rounds.entries()) {
      await Promise.all(owners.map(({ emit }) => emit(records)))
      const compacted = lake.optimize().catch(({ code }) => expect(code).toBe('CONFLICT'))
      await Promise.all([compacted, ...owners.filter((_, at) => round % 3 !== at).map(({ app }) => app.drain())])
      await expectRows(mirrorOf(rounds.slice(0, round + 1).flat()))
    }
    expect(
      commitsOf(location)
        .flat()
        .filter(({ commitInfo }) => commitInfo?.operation === 'OPTIMIZE'),
    ).not.toEqual([])
  })

  describe('whose topic was created again', () => {
    it.each([1, 3, 5])('rebuilds a mirror, with %i partitions now', async (partitions) => {
      const source = newTable()
      const { dataDir, run, expectRows } = rig(source)
      await run(changes(0, 100, 60))
      rmSync(join(dataDir, 'log'), { recursive: true })
      const from = { ...source, partitions }
      const { events } = await run(changes(1, 30, 20), { from })
      expect(events).toMatchObject([{ table: source.name, reason: expect.stringContaining('created again') }])
      await run(changes(2, 30, 20), { from })
      await expectRows(mirrorOf([...changes(1, 30, 20), ...changes(2, 30, 20)]))
    })

    it.each([
      [{ schema: { n: 'long' } }, /schema differs/],
      [{ partitionBy: ['n'] }, /is partitioned by/],
    ])('leaves the rows of a mirror that it refuses for %j', async (sink, text) => {
      const { dataDir, run, failure, expectRows } = rig(newTable())
      await run([['a', { n: 1 }]])
      rmSync(join(dataDir, 'log'), { recursive: true })
      expect(await failure([], { sink })).toMatchObject(refusal(text))
      await expectRows([{ key: 'a', n: 1 }])
    })

    it('stops an instance that still reads the former topic', async () => {
      const { dataDir, start, run, expectRows } = rig(newTable())
      const elsewhere = { dataDir: copyOf(dataDir) }
      const former = await start()
      await former.write([['old', { n: 1 }]])
      await run([['new', { n: 2 }]], { app: elsewhere })
      await former.write([['old', { n: 3 }]]).catch(() => {})
      await expect(former.app.done).rejects.toMatchObject(refusal(/follows another topic/))
      await expectRows([{ key: 'new', n: 2 }])
    })

    it.each([5, 200])('refuses to append its %i records, until it is given a new name', async (count) => {
      const { dataDir, run, failure, expectRows } = rig(newStream(undefined, { partitions: 1 }))
      const records = (length) => upTo(length).map((n) => ['k', { n }])
      await run(records(100))
      rmSync(join(dataDir, 'log'), { recursive: true })
      await run(records(count), { sink: false })
      expect(await failure()).toMatchObject(refusal(/deleted and created again.*another name/))
      await run([], { sink: { name: 'second' } })
      await expectRows([...upTo(100), ...upTo(count)].map((n) => ({ key: 'k', n })))
    })
  })

  it.each([
    ['its index', false],
    ['no index and files that mix partitions', true],
  ])('drops from a mirror the keys whose tombstones it missed, with %s', async (_, mixed) => {
    const settings = { 'delete.retention.ms': 1, 'segment.bytes': 1, 'min.cleanable.dirty.ratio': 0 }
    const setup = rig(newTable(undefined, { settings }))
    const first = upTo(60).map((n) => [`k${n}`, { n }])
    const missed = upTo(30).map((n) => (n % 2 === 0 ? [`k${n}`] : [`k${n}`, { n: -n }]))
    await setup.run(first)
    await setup.run(missed, { sink: false })
    await withLog(setup, (log, places) =>
      until('the tombstones to go', async () => {
        const records = await Promise.all(places.map((place) => readAll(log, place)))
        return records.flat().length === 45
      }),
    )
    if (mixed) {
      await askDeltaRs({ op: 'optimize', location: setup.location })
      setup.deleteStores()
    }
    const { events } = await setup.run()
    await setup.expectRows(mirrorOf([...first, ...missed]))
    expect(events[0].reason).toContain('tombstones')
  })

  it('drops a key whose tombstone went while the running mirror was held up', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'Date'], shouldAdvanceTime: true })
    onTestFinished(() => vi.useRealTimers())
    const [held, released] = [deferred(), deferred()]
    const slowCodec = {
      ...codec.json(),
      needs: (bytes) => (bytes.includes('slow') ? 'schema' : undefined),
      prepare: async ({ needs }) => needs.length > 0 && (held.resolve() ?? released.promise),
    }
    const settings = { 'delete.retention.ms': 1000, 'segment.bytes': 1, 'min.cleanable.dirty.ratio': 0 }
    const { dataDir, start, expectRows } = rig(newTable(slowCodec, { partitions: 1, settings }))
    const { app, emit, write, events } = await start()
    await write([
      ['doomed', { text: 'a' }],
      ['kept', { text: 'b' }],
    ])
    await emit([['late', { text: 'slow' }]])
    await held.promise
    await emit([['doomed']])
    const log = join(dataDir, 'log')
    const holds = (name) =>
      readFile(join(log, name)).then(
        (bytes) => bytes.includes('doomed'),
        () => true,
      )
    await until(
      'the tombstone to go',
      async () => {
        vi.advanceTimersByTime(15_000)
        const names = readdirSync(log).filter((name) => /^\d/.test(name))
        return !(await Promise.all(names.map(holds))).includes(true)
      },
      1e9,
    )
    await emit([['later', { text: 'c' }]])
    released.resolve()
    await app.drain()
    await expectRows([
      { key: 'kept', text: 'b' },
      { key: 'late', text: 'slow' },
      { key: 'later', text: 'c' },
    ])
    expect(events).toHaveLength(1)
  })

  it('names the offsets that left a stream before it read them', async () => {
    const setup = rig(newStream(undefined, { partitions: 1 }))
    await setup.run([['a', { n: 0 }]])
    await setup.run(
      upTo(5).map((n) => ['a', { n }]),
      { sink: false },
    )
    await withLog(setup, (log, [place]) => log.trim([{ ...place, offset: 4 }]))
    const message = expect.stringContaining('offsets 1 to 3 were deleted')
    expect(await setup.failure()).toMatchObject({ code: 'OFFSET_OUT_OF_RANGE', message })
  })

  it('keeps often-changed keys away from the large files, and the files few', async () => {
    const { location, start, expectRows } = rig(newTable(undefined, { partitions: 1 }))
    const { write, counts } = await start()
    const history = upTo(20_000).map((n) => [`k${n}`, { n }])
    const change = (records) => write(records).then(() => history.push(...records))
    await write(history)
    await change(upTo(200).map((n) => [`k${n}`, { n: 0 }]))
    const before = counts().rowsWritten
    for (let round = 0; round < 40; round++) {
      await change(
        [...changes(round, 50, 200), ...upTo(100).map((n) => [`new ${round} ${n}`, { n }])].filter(
          ([key]) => round < 20 || key[0] === 'k',
        ),
      )
      expect(liveFiles(location).length).toBeLessThanOrEqual(5)
    }
    // A round may merge the files of under 1,000 rows, and seldom more. Rewriting the large file would be 20,000.
    expect(counts().rowsWritten - before).toBeLessThan(40 * 2000)
    expect(liveFiles(location).map(({ rows }) => rows)).toContain(19_800)
    await expectRows(mirrorOf(history))
  })

  it('holds back the reader while its buffer is full', async () => {
    const { location, start, run, expectRows } = rig(newStream(undefined, { partitions: 1 }), { flushRows: 10 })
    const rounds = upTo(20).map((round) => upTo(5).map((n) => ['k', { n: round * 5 + n }]))
    const { app, emit } = await start({ sink: false })
    for (const records of rounds) await emit(records)
    await app.stop()
    await run()
    expect(Math.max(...liveFiles(location).map(({ rows }) => rows))).toBe(10)
    await expectRows(upTo(100).map((n) => ({ key: 'k', n })))
  })

  describe('refuses a location', () => {
    const schema = {
      type: 'struct',
      fields: [
        ['key', 'string'],
        ['n', 'long'],
      ].map(([name, type]) => ({ name, type, nullable: true, metadata: {} })),
    }
    const outsider = (location, rows, properties = undefined) =>
      askDeltaRs({ op: 'write', location, schema, rows, properties })

    it('with rows from elsewhere for a mirror, which an append sink may join', async () => {
      const { location, failure, run, expectRows } = rig(newTable())
      await outsider(location, [{ key: 'theirs', n: 1 }])
      expect(await failure()).toMatchObject(refusal(/rows from elsewhere/))
      await run([['ours', { n: 2 }]], { sink: { mode: 'append' } })
      await expectRows([
        { key: 'theirs', n: 1 },
        { key: 'ours', n: 2 },
      ])
    })

    it.each([
      ['added', (location) => outsider(location, [{ key: 'a', n: 9 }])],
      ['deleted', (location) => askDeltaRs({ op: 'delete', location, where: "key = 'a'" })],
    ])('where someone has %s rows of a running mirror', async (_, interfere) => {
      const { location, start } = rig(newTable(), { schema: { n: 'long' } })
      const { app, write } = await start()
      await write([
        ['a', { n: 1 }],
        ['b', { n: 1 }],
      ])
      await interfere(location)
      await write([['b', { n: 2 }]]).catch(() => {})
      await expect(app.done).rejects.toMatchObject(refusal(/where the mirror left 2/))
    })

    it.each([
      ['another sink', { sink: { name: 'other' } }, /shares its table with no one/],
      ['another mode', { sink: { mode: 'append' } }, /in mirror mode/],
      ['another topic', { from: newTable() }, /has filled the table from state-/],
      ['other partition columns', { sink: { partitionBy: ['n'] } }, /partitioned by \[\], not by \[n\]/],
    ])('that holds a mirror, to %s', async (_, options, text) => {
      const { run, failure, expectRows } = rig(newTable())
      await run([['a', { n: 1 }]])
      expect(await failure([], options)).toMatchObject(refusal(text))
      await expectRows([{ key: 'a', n: 1 }])
    })

    it('that a change of the default name would fill twice', async () => {
      const source = stream('clicks', codec.json())
      const first = rig(source, { name: undefined })
      await first.run([['a', { n: 1 }]])
      const moved = rig(source, { name: undefined, location: copyOf(first.location) }, { dataDir: first.dataDir })
      expect(await moved.failure()).toMatchObject(refusal(/Give this sink the name "delta-clicks-lake"/))
      await moved.run([['a', { n: 2 }]], { sink: { name: 'delta-clicks-lake' } })
      await moved.expectRows([1, 2].map((n) => ({ key: 'a', n })))
    })

    it('with delta.appendOnly, to a mirror', async () => {
      const { location, failure } = rig(newTable())
      await outsider(location, [], { 'delta.appendOnly': 'true' })
      expect(await failure()).toMatchObject(refusal('delta.appendOnly'))
    })
  })
})
