import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { codec, MillraceError } from 'millrace'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, it } from 'vitest'
import { askDeltaRs, haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { deadLetterScenarios, dieAfterDeadLetters, failing, listsIn } from './dead-letter-scenarios.ts'
import { copyOf, expectRows, newStream, numbered, readTopic, rig, rowsOf, upTo, withLog } from './support.ts'

const single = (value = undefined) => newStream(value, { partitions: 1 })
const offsetsIn = async (location) =>
  (await readWithDeltaRs(location)).map(({ offset }) => offset).sort((a, b) => a - b)

describe.skipIf(!haveDeltaRs())('dead letters', () => {
  deadLetterScenarios({}, (setup, topic) => withLog(setup, (log) => readTopic(log, topic)))

  it('are not doubled by a paused former owner, or by one that races', async () => {
    const location = tempFolder()
    const bad = upTo(60).filter((n) => n % 4 === 1)
    const setup = rig(single(), { ...failing(bad), schema: { n: 'long' }, deadLetters: { location } })
    await setup.run()
    const owners = await Promise.all(
      [setup.dataDir, copyOf(setup.dataDir)].map((dataDir) => setup.start({ app: { dataDir } })),
    )
    for (const round of upTo(6)) {
      await Promise.all(owners.map(({ emit }) => emit(numbered(round * 10, round * 10 + 10))))
      await Promise.all(owners.filter((_, at) => round % 3 !== at).map(({ app }) => app.drain()))
    }
    expect(await offsetsIn(location)).toEqual(bad)
    await setup.expectRows(rowsOf(numbered(0, 60).filter(([, { n }]) => !bad.includes(n))))
  })

  it('are not made of records that a new column would take', async () => {
    const location = tempFolder()
    const { run, expectRows } = rig(single(), { deadLetters: { location } })
    await run([['a', { n: 0 }]])
    await run([
      ['b', { n: 'one' }],
      ['c', { n: 2, more: true }],
    ])
    expect(await offsetsIn(location)).toEqual([1])
    await expectRows([
      { key: 'a', n: 0, more: null },
      { key: 'c', n: 2, more: true },
    ])
  })

  it('are sent in rounds when there are more than a draft keeps', async () => {
    const location = tempFolder()
    const { run, expectRows } = rig(single(), { schema: { n: 'long' }, deadLetters: { location } })
    const records = upTo(10_500).map((n) => ['k', { n: n % 100 === 0 ? n : 0.5 }])
    const { heard } = await run(records)
    expect(await offsetsIn(location)).toEqual(upTo(10_500).filter((n) => n % 100 !== 0))
    await expectRows(upTo(105).map((n) => ({ key: 'k', n: n * 100 })))
    expect(heard.sinkCommit).toMatchObject([{ records: 10_500, deadLetters: 10_395 }])
  })

  it("are not made of records whose codec's registry is away", async () => {
    const location = tempFolder()
    let outages = 2
    const value = {
      ...codec.json(),
      needs: () => 'schema',
      async prepare({ needs }) {
        if (needs.length > 0 && outages-- > 0) throw new Error('the registry is away')
      },
    }
    const { run, expectRows } = rig(single(value), { deadLetters: { location } })
    await run(numbered(0, 2))
    expect(outages).toBeLessThan(0)
    expect(await offsetsIn(location)).toEqual([])
    await expectRows(rowsOf(numbered(0, 2)))
  })

  it('are not made of records that fail for want of memory, a file or a service', async () => {
    const location = tempFolder()
    const setup = rig(single(), { schema: { n: 'long' }, deadLetters: { location } })
    await setup.run(numbered(0, 1), { sink: false })
    const faults = [
      () => new ArrayBuffer(2 ** 52),
      () => readFileSync(join(location, 'rates.json')),
      () => AbortSignal.abort().throwIfAborted(),
      () => {
        throw new Error('no rate', { cause: new MillraceError('NOT_READY', 'The view is restoring.') })
      },
    ]
    for (const transform of faults) {
      expect(await setup.failure([], { sink: { transform } })).toMatchObject({
        code: 'SINK_FAILED',
        place: { offset: 0 },
      })
    }
    await setup.run()
    await setup.run(numbered(1, 2), { sink: { transform: ({ key }) => gunzipSync(key) } })
    expect(await offsetsIn(location)).toEqual([1])
    await setup.expectRows(rowsOf(numbered(0, 1)))
  })

  it("keep their list through another engine's vacuum, and say so when it is damaged", async () => {
    const location = tempFolder()
    const setup = rig(single(), { ...failing([1]), schema: { n: 'long' }, deadLetters: { location } })
    await dieAfterDeadLetters(setup, numbered(0, 3), {})
    writeFileSync(join(setup.location, 'stray.parquet'), '')
    expect(await askDeltaRs({ op: 'vacuum', location: setup.location })).toContain('stray.parquet')
    const list = join(setup.location, '_millrace', 'dead-letters', ...listsIn(setup.location))
    const content = readFileSync(list)
    writeFileSync(list, '{')
    expect((await setup.failure()).message).toContain(`${list} is damaged`)
    writeFileSync(list, content)
    await setup.run()
    expect(await offsetsIn(location)).toEqual([1])
  })

  it("fit someone else's partitioned table through a transform, and stop the sink when they do not", async () => {
    const location = tempFolder()
    await DeltaTable.create(location, {
      schema: { base64_bytes: 'string', error: 'string', day: 'string' },
      partitionBy: ['day'],
    })
    const setup = rig(single(), failing([1]))
    const sink = (transform = undefined) => ({ sink: { deadLetters: { location, transform } } })
    expect((await setup.failure([], sink())).message).toMatch(
      /lacks the columns sink, topic.*Give deadLetters a transform/,
    )
    expect(
      await setup.failure(
        numbered(0, 3),
        sink(() => ({ day: [] })),
      ),
    ).toMatchObject({
      place: { offset: 1 },
      message: expect.stringMatching(/no 1.*dead letter cannot be written.*"day"/),
    })
    await setup.expectRows([])
    await setup.run(
      [],
      sink(({ value, error }, schema) => ({
        base64_bytes: value.toString('base64'),
        error: error.cause.message,
        day: schema.fields[2].name,
      })),
    )
    await expectRows(location, [{ base64_bytes: btoa('{"n":1}'), error: 'the transform failed: no 1', day: 'day' }])
    await setup.expectRows([0, 2].map((n) => ({ key: `k${n}`, n })))
  })

  it('need a table or topic of their own', async () => {
    const { source, location, failure } = rig(single())
    expect((await failure([], { sink: { deadLetters: { location: `${location}/` } } })).message).toContain(
      'a table of their own',
    )
    expect((await failure([], { sink: { deadLetters: { topic: source.name } } })).message).toContain('circle')
  })

  it('stop the sink when one is too large for its topic', async () => {
    const { location, failure } = rig(single(), { schema: { n: 'long' }, deadLetters: { topic: 'dead' } })
    const error = await failure([['k', { n: 'x'.repeat(1_048_400) }]])
    expect(error).toMatchObject({
      code: 'RECORD_TOO_LARGE',
      place: { offset: 0 },
      message: expect.stringContaining('dead letter does not fit'),
    })
    // Or an app that is started again and again would fill the folder.
    expect(listsIn(location)).toEqual([])
  })
})
