import { join } from 'node:path'
import { codec, table } from 'millrace'
import { avro } from 'millrace/avro'
import { describe, expect, test } from 'vitest'
import { record } from '../avro/support.ts'
import { commitsOf, newTable, rig, upTo } from '../sink/support.ts'
import { askDeltaRs, haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'

const next = (first, migrate, value = codec.json(), options = {}) =>
  table(first.name, value, { partitions: first.partitions, version: 2, migrate, ...options })
const toCents = ({ euros }) => ({ cents: euros * 100 })

describe.skipIf(!haveDeltaRs())('the sink of a table with a version', () => {
  test.each([false, true])(
    'migrates the rows of a mirror in place, once (deletionVectors: %s)',
    async (deletionVectors) => {
      const mirror = rig(newTable(), { deletionVectors, changeFeed: true })
      const keys = upTo(30).map((index) => `k${index}`)
      await mirror.run([['gone', { euros: 9 }], ...keys.map((key) => [key, { euros: 1 }])])
      await mirror.run([['gone'], ...keys.map((key) => [key, { euros: 2 }])])
      await mirror.run([['k0', { euros: 3 }]], { sink: false })
      const before = commitsOf(mirror.location).length

      const from = next(mirror.source, toCents)
      const { events } = await mirror.run([['k1', { cents: 7 }]], { from, sink: { flushRows: 4 } })
      const cents = { k0: 300, k1: 7 }
      await mirror.expectRows(keys.map((key) => ({ key, euros: null, cents: cents[key] ?? 200 })))
      expect(events.map(({ partitions }) => partitions[0]).sort()).toEqual([0, 1, 2])
      const feed = await askDeltaRs({ op: 'changes', location: mirror.location, first: before })
      const after = feed.filter((row) => row._change_type !== 'update_preimage')
      expect(new Set(after.map((row) => `${row._change_type} ${row.cents}`))).toEqual(
        new Set([200, 300, 7].map((value) => `update_postimage ${value}`)),
      )

      expect((await mirror.run([], { from })).events).toEqual([])
      expect(await mirror.failure()).toMatchObject({
        code: 'STATE_TOO_NEW',
        message: expect.stringMatching(/rows of partition \d/),
      })
    },
  )

  test('begins a migration again that was cut short', async () => {
    const mirror = rig(newTable(codec.json(), { partitions: 1 }), { flushRows: 1 })
    for (const euros of [1, 2, 3]) await mirror.run([[`k${euros}`, { euros }]])
    const faulty = next(mirror.source, (old) => (old.euros === 3 ? undefined : toCents(old)))
    expect(await mirror.failure([], { from: faulty })).toMatchObject({ code: 'MIGRATION_FAILED' })
    expect((await readWithDeltaRs(mirror.location)).map((row) => row.cents).sort()).toEqual([100, 200, null])
    await mirror.run([], { from: next(mirror.source, toCents) })
    await mirror.expectRows([1, 2, 3].map((euros) => ({ key: `k${euros}`, euros: null, cents: euros * 100 })))
  })

  test('keeps every digit of the numbers that migrate passes on, and of new ones', async () => {
    const text = newTable(codec.string)
    const mirror = rig(text, { schema: { id: 'long', account: 'long', rate: 'decimal(30,22)', next: 'long' } })
    const newer = next(text, String, codec.string)
    await mirror.run(
      [['old', '{"id":9007199254740993,"no":1234567890123456789,"rate":0.1234567890123456789012,"n":1}']],
      { sink: false },
    )
    await mirror.run([['new', '{"id":9007199254740995}']], { sink: false, from: newer })
    const from = next(text, ({ no, n, ...rest }) => ({ ...rest, account: no, next: n + 1 }))
    await mirror.run([], { from })
    const rows = await readWithDeltaRs(mirror.location)
    expect(rows.find(({ key }) => key === 'new').id).toBe(9007199254740995n)
    const old = rows.find(({ key }) => key === 'old')
    expect([old.id, old.account, String(old.rate), old.next]).toEqual([
      9007199254740993n,
      1234567890123456789n,
      '0.1234567890123456789012',
      2,
    ])

    await mirror.run([['twins', '{"id":9007199254740992,"no":9007199254740993,"n":1}']], { sink: false })
    expect((await mirror.failure([], { from })).message).toMatch(/their digits would be lost/)
  })

  test('appends Avro of both versions in the new shape', async () => {
    const [euros, cents] = [record('E', { euros: 'int' }), record('C', { cents: 'int' })].map((schema) =>
      avro.plain(schema),
    )
    const sink = rig(newTable(euros), { mode: 'append' })
    await sink.run([['a', { euros: 1 }]], { sink: false })
    await sink.run([['b', { cents: 2 }]], { from: next(sink.source, toCents, cents, { oldCodecs: { 1: euros } }) })
    await sink.expectRows([
      { key: 'a', cents: 100 },
      { key: 'b', cents: 2 },
    ])
  })

  test.each([
    ['STATE_TOO_NEW', (first) => first],
    ['MIGRATION_FAILED', (first) => next(first, () => {}, codec.json(), { version: 3 })],
    ['DECODE_FAILED', (first) => next(first, toCents, { ...codec.json(), decode: () => JSON.parse('') })],
  ])('stops with %s, and sends no dead letter', async (code, reader) => {
    const mirror = rig(newTable(), { deadLetters: { location: join(tempFolder(), 'letters') } })
    await mirror.run([['a', { cents: 1 }]], { sink: false, from: next(mirror.source, toCents) })
    expect(await mirror.failure([], { from: reader(mirror.source) })).toMatchObject({ code, place: { key: 'a' } })
    const { heard } = await mirror.run([], { from: next(mirror.source, toCents) })
    expect(heard.recordError).toEqual([])
    await mirror.expectRows([{ key: 'a', cents: 1 }])
  })

  test('migrates past a record that does not fit, as a dead letter', async () => {
    const deadLetters = { location: join(tempFolder(), 'letters') }
    const mirror = rig(newTable(), { deadLetters, schema: { n: 'long' } })
    await mirror.run(Object.entries({ a: { n: 1 }, b: { n: 2 } }))
    const from = next(mirror.source, ({ n }) => ({ n: n === 1 ? 'one' : n * 10 }))
    const { heard } = await mirror.run([['c', { n: 30 }]], { from })
    expect(heard.recordError.map(({ error }) => error.place.key)).toEqual(['a'])
    await mirror.expectRows(Object.entries({ a: 1, b: 20, c: 30 }).map(([key, n]) => ({ key, n })))
  })
})
