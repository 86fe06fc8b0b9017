import { cpSync, rmSync } from 'node:fs'
import { codec } from 'millrace'
import { schemaRegistry } from 'millrace/avro'
import { describe, expect, it, onTestFinished } from 'vitest'
import { startRegistry } from '../avro/registry-server.ts'
import { askDeltaRs, haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { haveS3, startS3 } from '../support/s3.ts'
import { tempFolder } from '../support/temp.ts'
import { eventSink, modelOf, roundsOf } from './last-by-model.ts'
import { columnsOf, commitsOf, copyOf, expectRows, newStream, rig, upTo } from './support.ts'

/** A sink with one last-by table, by `id` in the order of `v`. */
function lastByRig(table = {}, sink = {}, source = newStream(undefined, { partitions: 1 })) {
  const latest = tempFolder()
  const lastBy = (changes = {}) => ({ latest: { location: latest, key: 'id', orderBy: 'v', ...table, ...changes } })
  return {
    ...rig(source, { key: false, lastBy: lastBy(), ...sink }),
    latest,
    lastBy,
    expectLatest: (rows) => expectRows(latest, rows),
  }
}

const records = (...values) => values.map((value) => ['k', value])
/** The value is the JSON text itself, so that it can have more digits than a double. */
const jsonText = () => newStream({ ...codec.json(), encode: (text) => Buffer.from(text) }, { partitions: 1 })
const deleteWhen = (row) => row.gone

describe.skipIf(!haveDeltaRs())('a last-by table', () => {
  it.each([1, 2, 3])('equals a naive model through restarts and lost stores, with seed %i', async (seed) => {
    const [byTime, byVersion] = [tempFolder(), tempFolder()]
    const setup = rig(newStream(), { ...eventSink(byTime, byVersion), flushRows: 25 * seed })
    const rounds = roundsOf(seed, 6, 40)
    let running = await setup.start()
    for (const [round, batch] of rounds.entries()) {
      // Without a drain, the stop leaves rows on their way through the topics.
      if ((round + seed) % 3 === 0) await running.emit(batch)
      else {
        await running.write(batch)
        const sent = rounds.slice(0, round + 1).flat()
        const appended = await readWithDeltaRs(setup.location)
        expect(appended).toHaveLength(sent.length)
        const model = modelOf(sent, appended)
        await expectRows(byTime, model.byTime)
        await expectRows(byVersion, model.byVersion)
      }
      if (round % 2 === 1) continue
      await running.app.stop()
      if (round === 2) setup.deleteStores()
      running = await setup.start()
    }
    expect(columnsOf(byTime)).toEqual(columnsOf(setup.location))
  })

  it('keeps a key deleted when an older row comes after a restart, and brings it back for a newer one', async () => {
    const { run, expectLatest, deleteStores } = lastByRig({ deleteWhen })
    await run(records({ id: 'a', v: 1 }, { id: 'b', v: 1 }))
    await run(records({ id: 'a', v: 5, gone: true }, { id: 'never', v: 5, gone: true }))
    deleteStores()
    await run(records({ id: 'a', v: 4 }, { id: 'never', v: 4 }))
    await expectLatest([{ id: 'b', v: 1, gone: null }])
    await run(records({ id: 'a', v: 6 }))
    await expectLatest([
      { id: 'a', v: 6, gone: null },
      { id: 'b', v: 1, gone: null },
    ])
  })

  it('orders by value, with every digit', async () => {
    const pairs = {
      long: ['9007199254740993', '9007199254740992'],
      decimal: ['10000000000000000000000.000000002', '9999999999999999999999.999999999'],
      timestamp: ['"2024-01-01 00:30:00-01:00"', '"2024-01-01T03:00:00+02:00"'],
      timeText: ['"2024-01-01T00:30:00.000000002-01:00"', '"2024-01-01T03:30:00.000000001+02:00"'],
      text: ['"😀"', '"\\uffff"'],
    }
    const names = Object.keys(pairs)
    const locations = names.map(tempFolder)
    const schema = {
      long: 'long',
      decimal: 'decimal(38,9)',
      timestamp: 'timestamp',
      timeText: 'string',
      text: 'string',
    }
    const lastBy = names.map((orderBy, at) => [orderBy, { location: locations[at], key: 'id', orderBy }])
    const setup = rig(jsonText(), { key: false, schema: { ...schema, id: 'long' }, lastBy: Object.fromEntries(lastBy) })
    const text = (id, which) => `{"id":${id},${names.map((name) => `"${name}":${pairs[name][which]}`)}}`
    const ids = [2n ** 62n, 2n ** 62n + 1n]
    const { write } = await setup.start()
    await write(records(text(ids[0], 0), text(ids[1], 0), text(ids[1], 1)))
    await write(records(text(ids[0], 1)))
    const winners = (await readWithDeltaRs(setup.location)).filter((row) => row.text === '😀')
    expect(winners).toMatchObject(ids.map(() => ({ long: 9007199254740993n, decimal: pairs.decimal[0] })))
    for (const location of locations) await expectRows(location, winners)
  })

  it('carries every type across its topics, and has the columns of the appended table', async () => {
    const schema = {
      id: 'binary',
      day: 'date',
      v: 'timestamp_ntz',
      floats: 'array<double>',
      nested: 'struct<long:array<long>,text:string>',
      byNumber: 'map<integer,binary>',
      byText: 'map<string,float>',
    }
    const row = {
      id: Buffer.from([0, 255]),
      day: '2024-02-29',
      v: '2024-02-29T01:02:03.123456',
      floats: [Number.NaN, -0, Number.NEGATIVE_INFINITY, null, 1e300],
      nested: { long: [-(2n ** 63n), 1n], text: 'line\nbreak' },
      byNumber: new Map([[1, Buffer.from('x')]]),
      byText: new Map([
        ['__proto__', 0.5],
        ['none', null],
      ]),
    }
    const { run, location, latest, expectLatest } = lastByRig({ key: ['id', 'day'] }, { schema, transform: () => row })
    await run(records({}))
    const appended = await readWithDeltaRs(location)
    expect(appended).toHaveLength(1)
    await expectLatest(appended)
    expect(columnsOf(latest)).toEqual(columnsOf(location))
  })

  it("takes each of a transform's rows, the later of two that tie, and columns as they are inferred", async () => {
    const transform = ({ value }) => value.lines.map((line) => ({ ...line, v: value.v }))
    const { start, expectLatest } = lastByRig({ orderBy: ['v', 'step'] }, { transform })
    const { write } = await start()
    const line = (id, step, more) => ({ id, step, ...more })
    await write(records({ v: 2, lines: [line('a', 1, { n: 1 }), line('a', 1, { n: 2 }), line('a', 0), line('b', 5)] }))
    await write(records({ v: 1, lines: [line('a', 9)] }, { v: 3, lines: [line('b', 0, { note: { text: 'new' } })] }))
    await expectLatest([
      { id: 'a', v: 2, step: 1, n: 2, note: null },
      { id: 'b', v: 3, step: 0, n: null, note: { text: 'new' } },
    ])
  })

  it('takes Avro from a registry, with its logical types', async () => {
    const server = await startRegistry()
    onTestFinished(() => server.close())
    const fields = [
      { name: 'id', type: 'long' },
      { name: 'v', type: { type: 'long', logicalType: 'timestamp-micros' } },
      { name: 'total', type: { type: 'bytes', logicalType: 'decimal', precision: 30, scale: 2 } },
    ]
    const codecWith = (options) => schemaRegistry({ url: server.url }).avro(options)
    const source = newStream(codecWith({ schema: { type: 'record', name: 'Order', fields } }))
    const { run, latest, expectLatest } = lastByRig({}, {}, source)
    const newer = { id: 2n ** 60n + 1n, v: '2024-01-01T00:00:00.000002Z', total: '1234567890123456789012345678.91' }
    await run(records(newer, { ...newer, v: '2024-01-01T00:00:00.000001Z', total: '1.00' }), { sink: false })
    // This reader knows no schema until it has asked the registry.
    await run([], { from: { ...source, value: codecWith({}) } })
    await expectLatest([newer])
    expect(columnsOf(latest)).toEqual({ id: 'long', v: 'timestamp', total: 'decimal(30,2)' })
  })

  it('replaces a row that was sent but never appended with what its record gives the next time', async () => {
    const { run, location, expectRows, expectLatest } = lastByRig(
      {},
      { schema: { id: 'string', v: 'long', n: 'long' } },
    )
    await run(records({ id: 'a', v: 1 }), { sink: { transform: ({ value }) => ({ ...value, n: 0 }) } })
    const before = copyOf(location)
    await run(records({ id: 'a', v: 2 }), { sink: { transform: ({ value }) => ({ ...value, n: 1 }) } })
    // As if the commit had failed after its rows were sent.
    rmSync(location, { recursive: true })
    cpSync(before, location, { recursive: true })
    await run([], { sink: { transform: ({ value }) => ({ ...value, n: 2 }) } })
    await expectRows([
      { id: 'a', v: 1, n: 0 },
      { id: 'a', v: 2, n: 2 },
    ])
    await expectLatest([{ id: 'a', v: 2, n: 2 }])
  })

  it.each([
    [{ v: 1 }, 'key column "id" is null or missing'],
    [{ id: 'b', v: null }, 'order column "v" is null or missing'],
    [{ id: '', v: 1 }, 'key column "id" is empty'],
    [{ id: 'b', v: 1, text: 'throw' }, 'deleteWhen failed'],
    [{ id: 'b', v: 1, text: 'x'.repeat(3000) }, "raise the topic's max.message.bytes"],
  ])('stops at a row that it cannot take, and writes nothing of that commit: %#', async (value, problem) => {
    const table = {
      partitionBy: ['id'],
      topics: { settings: { 'max.message.bytes': 2000 } },
      deleteWhen: (row) => row.text === 'throw' && row.no.such,
    }
    const setup = lastByRig(table, { schema: { id: 'string', v: 'long', text: 'string' } })
    const error = await setup.failure(records({ id: 'a', v: 1 }, value))
    expect(error).toMatchObject({ code: 'SINK_FAILED', place: { topic: setup.source.name, partition: 0, offset: 1 } })
    expect(error.message).toContain('last-by table latest')
    expect(error.message).toContain(problem)
    await setup.expectRows([])
  })

  it('gets nothing of a record that is dead-lettered, whichever table refuses it', async () => {
    const [dead, other] = [tempFolder(), tempFolder()]
    const setup = lastByRig({}, { schema: { id: 'string', v: 'long', group: 'string' }, transform: (r) => r.value })
    const lastBy = { ...setup.lastBy(), other: { location: other, key: 'group', orderBy: 'v' } }
    const good = { id: 'a', v: 1, group: 'g' }
    const newer = { ...good, v: 2 }
    await setup.run(
      records([good], [newer, { ...good, v: 'text' }], [newer, { id: 'b', v: 2 }], [{ v: 3, group: 'g' }]),
      {
        sink: { lastBy, deadLetters: { location: dead } },
      },
    )
    for (const location of [setup.location, setup.latest, other]) await expectRows(location, [good])
    expect((await readWithDeltaRs(dead)).map(({ offset }) => offset).sort()).toEqual([1, 2, 3])
  })

  it("keeps to the sink's start and partitions", async () => {
    const source = newStream(undefined, { partitions: 2, partitioner: (key) => Number(String(key)) })
    const { run, expectLatest } = lastByRig({}, { partitions: [1], startAt: () => 1 }, source)
    const sent = upTo(4).map((n) => [String(n % 2), { id: 'a', v: -n }])
    await run(sent, { sink: false })
    await run()
    await expectLatest([{ id: 'a', v: -3 }])
  })

  it('has its own mirror options, and a change feed without repeats when all is sent again', async () => {
    const table = { changeFeed: true, deletionVectors: true, partitionBy: ['city'] }
    const { run, location, latest, expectLatest } = lastByRig(table)
    await run(records({ id: 'a', v: 1, city: 'Oslo' }, { id: 'b', v: 1, city: 'Oslo' }))
    await run(records({ id: 'a', v: 2, city: 'Rome' }))
    const { metaData } = commitsOf(latest)
      .flat()
      .findLast((action) => action.metaData)
    expect(metaData).toMatchObject({
      partitionColumns: ['city'],
      configuration: { 'delta.enableChangeDataFeed': 'true', 'delta.enableDeletionVectors': 'true' },
    })
    const commits = commitsOf(latest).length
    rmSync(location, { recursive: true })
    await run([], { sink: { resumeFrom: ['table'] } })
    expect(await readWithDeltaRs(location)).toHaveLength(3)
    expect(commitsOf(latest)).toHaveLength(commits)
    await expectLatest([
      { id: 'a', v: 2, city: 'Rome' },
      { id: 'b', v: 1, city: 'Oslo' },
    ])
  })

  it('is built again when its Delta table is deleted, alone or with the appended one', async () => {
    const transform = ({ value }) => ({ ...value, at: new Date(0) })
    const { run, location, latest, expectLatest } = lastByRig({ deleteWhen }, { transform, resumeFrom: ['table'] })
    await run(records({ id: 'a', v: 1 }, { id: 'b', v: 1 }, { id: 'b', v: 2, gone: true }))
    const before = await readWithDeltaRs(latest)
    expect(before).toMatchObject([{ id: 'a' }])
    for (const deleted of [[latest], [latest, location]]) {
      for (const each of deleted) rmSync(each, { recursive: true })
      await run()
      await expectLatest(before)
      expect(columnsOf(latest)).toEqual(columnsOf(location))
    }
  })

  it.skipIf(!haveS3())('may be on S3, with its own storage', async () => {
    const s3 = await startS3()
    onTestFinished(() => s3.stop())
    const location = s3.newLocation()
    await lastByRig({ location, storage: s3.storage }).run(records({ id: 'a', v: 2 }, { id: 'a', v: 1 }))
    await expectRows(location, [{ id: 'a', v: 2 }], s3.deltaRs)
  })

  describe('added to a sink that has run', () => {
    const without = { sink: { lastBy: undefined } }
    const schema = { id: 'string', v: 'long', n: 'long' }

    it('is filled from the appended rows, as is a gap left by a run without it', async () => {
      const { run, location, expectLatest } = lastByRig({ deleteWhen: (row) => row.n === 0 }, { schema }, newStream())
      const spread = (...values) => values.map((value, at) => [`k${at}`, value])
      await run(spread({ id: 'a', v: 2, n: 1 }, { id: 'a', v: 1, n: 2 }, { id: 'b', v: 1, n: 3 }), without)
      await run(spread({ id: 'b', v: 2, n: 0 }, { id: 'c', v: 1, n: 4 }), without)
      await askDeltaRs({ op: 'optimize', location })
      await run()
      await expectLatest([
        { id: 'a', v: 2, n: 1 },
        { id: 'c', v: 1, n: 4 },
      ])
      await run(spread({ id: 'b', v: 1, n: 5 }, { id: 'c', v: 1, n: 6 }))
      await run(spread({ id: 'a', v: 3, n: 7 }), without)
      await run()
      await expectLatest([
        { id: 'a', v: 3, n: 7 },
        { id: 'c', v: 1, n: 6 },
      ])
    })

    it('reads the appended rows only once', async () => {
      const { run, location } = lastByRig({}, { schema }, newStream())
      await run(records({ id: 'a', v: 1 }), without)
      await run(records({ id: 'a', v: 2 }))
      const commits = commitsOf(location).length
      await run()
      expect(commitsOf(location)).toHaveLength(commits)
    })

    it('stops at an old row without a key, or with dead letters leaves it out and says so', async () => {
      const { run, failure, warnings, expectLatest } = lastByRig({}, { schema })
      await run(records({ v: 1 }, { id: 'a', v: 1, n: 1 }), without)
      expect((await failure()).message).toMatch(/row 0 of .* is already appended.*key column "id" is null/)
      await run([], { sink: { deadLetters: { location: tempFolder() } } })
      expect(warnings).toContainEqual(expect.objectContaining({ lastBy: 'latest', rows: 1 }))
      await expectLatest([{ id: 'a', v: 1, n: 1 }])
    })

    it('refuses a deleteWhen that needs a column which was never appended', async () => {
      const { run, failure } = lastByRig({ deleteWhen }, { ignoreColumns: ['gone'] })
      await run(records({ id: 'a', v: 1, gone: true }), without)
      const error = await failure([], { sink: { deadLetters: { location: tempFolder() } } })
      expect(error.message).toContain('reads "gone", which ignoreColumns keeps out')
    })
  })

  it('refuses a changed key or order, and takes them under a new name and location', async () => {
    const { run, failure, lastBy, latest, expectLatest } = lastByRig()
    await run(records({ id: 'a', v: 1, w: 2 }, { id: 'a', v: 2, w: 1 }))
    for (const change of [{ key: ['id', 'w'] }, { orderBy: 'w' }, { orderBy: 'w', location: tempFolder() }]) {
      const { message } = await failure([], { sink: { lastBy: lastBy(change) } })
      expect(message).toMatch(/latest was built with {"key":\["id"\],"orderBy":\["v"\]}.*a new name and location/)
    }
    const renamed = (location) => ({ sink: { lastBy: { second: { location, key: 'id', orderBy: 'w' } } } })
    expect((await failure([], renamed(latest))).message).toContain('a mirror shares its table with no one')
    await expectLatest([{ id: 'a', v: 2, w: 1 }])
    const second = tempFolder()
    await run([], renamed(second))
    await expectRows(second, [{ id: 'a', v: 1, w: 2 }])
  })

  it.each([
    [{ key: 'ID' }, /lastBy.latest.key has "ID", which is not among/],
    [{ orderBy: 'tags' }, /lastBy.latest.orderBy has "tags", which is array<string>/],
  ])('refuses at start a column that no row could fill, dead letters or not: %#', async (table, text) => {
    const sink = { schema: { id: 'string', v: 'long', tags: 'array<string>' }, deadLetters: { location: tempFolder() } }
    await expect(lastByRig(table, sink).start()).rejects.toThrow(text)
  })
})
