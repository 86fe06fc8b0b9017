import fc from 'fast-check'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { batchOf, newTopic, PLAIN, readAll } from '../../../test/contracts/log-support.ts'
import { tempFolder } from '../../../test/support/temp.ts'
import { until } from '../../../test/support/until.ts'
import { bytesIn, filesIn, openLog } from './support.ts'

const HOUR_MS = 3_600_000
const KILOBYTE = 'x'.repeat(1000)

async function topicWith(settings, options = {}) {
  const folder = tempFolder()
  const state = {}
  const open = async () =>
    Object.assign(state, await openLog(folder, { journalBytes: 50_000, cleanEveryMs: 5, ...options }))
  await open()
  onTestFinished(() => state.log.close())
  const [place] = await newTopic(state.log, { settings: { 'segment.bytes': '20000', ...settings } })
  const send = (records) => state.log.producer(PLAIN).send(batchOf(place, records))
  return {
    folder,
    place,
    state,
    send,
    async fill(count, keyOf) {
      for (let at = 0; at < count; at += 10) await send(Array.from({ length: 10 }, (_, n) => [keyOf(at + n), KILOBYTE]))
    },
    read: (from) => readAll(state.log, place, { from, maxBytes: 30_000 }),
    range: async () => [...(await state.log.startOffsets([place])), ...(await state.log.highWatermarks([place]))],
    restart: () => state.log.close().then(open),
  }
}

/** Moves the clock of this process on, while it keeps running. */
function skipAhead() {
  const now = Date.now
  let skipped = 0
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => now() + skipped)
  onTestFinished(() => spy.mockRestore())
  return (ms) => {
    skipped += ms
  }
}

const offsets = (from, to) => Array.from({ length: to - from }, (_, index) => from + index)

it('frees what is trimmed, and keeps the offsets over a restart', async () => {
  const { folder, place, state, fill, read, range, restart } = await topicWith({})
  await fill(500, String)
  await state.log.trim([{ ...place, offset: 475 }])
  await until('freed disk', () => bytesIn(folder) < 50_000)
  await restart()
  expect((await read()).map(({ offset }) => offset)).toEqual(offsets(475, 500))
  await state.log.trim([{ ...place, offset: 500 }])
  await until('an empty folder', () => bytesIn(folder) === 0)
  await restart()
  expect(await range()).toEqual([500, 500])
})

it('keeps retention.bytes, and little more', async () => {
  const { folder, fill, read, range } = await topicWith({ 'retention.bytes': '100000' })
  await fill(500, String)
  await until('freed disk', () => bytesIn(folder) < 115_000)
  const [start] = await range()
  expect(start).toBeOneOf([390, 400])
  expect((await read()).map(({ offset }) => offset)).toEqual(offsets(start, 500))
})

it("counts retention.ms from a record's arrival, whatever its timestamp", async () => {
  const skip = skipAhead()
  const { folder, send, read, range } = await topicWith({ 'retention.ms': String(HOUR_MS) })
  const cleaned = () => until('a checkpoint', () => bytesIn(folder) > 0 && filesIn(folder, '.segment').length > 0)
  await send([['old', 'v', { timestamp: 0 }]])
  await cleaned()
  expect(await range()).toEqual([0, 1])
  skip(HOUR_MS + 1)
  await send([['new', 'v', { timestamp: 0 }]])
  await until('the expiry', async () => (await range())[0] === 1)
  expect(await read()).toMatchObject([{ key: 'new', offset: 1 }])
})

describe('compaction', () => {
  const compacted = { 'cleanup.policy': 'compact', 'retention.ms': '1' }

  it('frees the older values of each key, and leaves the latest at its offset', async () => {
    const { folder, state, fill, read, range, restart } = await topicWith(compacted)
    await fill(2000, (number) => String(number < 5 ? `once ${number}` : number % 20))
    await until('freed disk', () => bytesIn(folder) < 70_000)
    expect(state.logged).toEqual([])
    await restart()
    const latest = new Map((await read()).map(({ key, offset }) => [key, offset]))
    expect([...latest.values()].sort((a, b) => a - b)).toEqual([...offsets(0, 5), ...offsets(1980, 2000)])
    expect(await range()).toEqual([0, 2000])
    expect((await read(100))[0].offset).toBeGreaterThan(1900)
  })

  it('keeps a tombstone for delete.retention.ms after it has removed the values', async () => {
    const skip = skipAhead()
    const settings = { ...compacted, 'segment.bytes': '1', 'delete.retention.ms': String(HOUR_MS) }
    const { folder, send, read, range } = await topicWith({ ...settings, 'min.compaction.lag.ms': String(2 * HOUR_MS) })
    await send([
      ['gone', KILOBYTE],
      ['gone', null],
    ])
    await until('a checkpoint', () => filesIn(folder, '.segment').length > 0 && bytesIn(folder) < 1100)
    expect(await read()).toHaveLength(2)
    skip(3 * HOUR_MS)
    await until('the first pass', () => bytesIn(folder) < 100)
    expect(await read()).toMatchObject([{ key: 'gone', value: null, offset: 1 }])
    skip(HOUR_MS)
    await until('the second pass', () => bytesIn(folder) === 0)
    expect([await read(), await range()]).toEqual([[], [0, 2]])
  })

  it('goes on in passes when the keys do not fit its memory', async () => {
    const settings = { ...compacted, 'segment.bytes': '4000000', 'min.cleanable.dirty.ratio': '0' }
    const { folder, send, read } = await topicWith(settings, { journalBytes: 1e9, cleanEveryMs: 1500 })
    const keys = Array.from({ length: 60 }, (_, number) => String(number).padEnd(700_000))
    await Promise.all(['old', 'new'].flatMap((value) => keys.map((key) => send([[key, value]]))))
    await until('freed disk', () => bytesIn(folder) < 43_000_000)
    expect((await read()).map(({ value, offset }) => [value, offset])).toEqual(
      offsets(60, 120).map((at) => ['new', at]),
    )
  })

  it('never changes what a reader makes of the topic, whatever it races with', async () => {
    const record = fc.tuple(
      fc.constantFrom('', 'a', 'b', 'c', 'd'),
      fc.option(fc.string({ maxLength: 300, size: 'max' })),
    )
    const step = fc.oneof({ arbitrary: fc.array(record, { minLength: 1 }), weight: 12 }, fc.constant('restart'))
    const property = fc.asyncProperty(fc.array(step, { minLength: 30 }), async (steps) => {
      const { state, send, read, restart } = await topicWith(
        { ...compacted, 'segment.bytes': '500' },
        { cleanEveryMs: 1 },
      )
      const written = []
      const tableOf = (records) => new Map(records.map(({ key, value }) => [key, value]))
      for (const records of steps) {
        if (records === 'restart') await restart()
        else await send(records).then(() => written.push(...records.map(([key, value]) => ({ key, value }))))
        const found = await read()
        expect(found).toMatchObject(found.map(({ offset }) => written[offset]))
        expect(tableOf(found)).toEqual(tableOf(written))
        expect(state.logged).toEqual([])
      }
      await state.log.close()
    })
    await fc.assert(property, { seed: 3, numRuns: 8 })
  })
})
