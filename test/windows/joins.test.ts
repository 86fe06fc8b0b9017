import { codec, createApp, group, stream } from 'millrace'
import { expect, test } from 'vitest'
import { World } from '../support/world.ts'
import { json, left, out, right, sendAt, stateSize, testerOf, valuesOf } from './support.ts'

const report = (ctx, ...pair) =>
  ctx.emit(
    out,
    ctx.key,
    pair.map((value) => (value === undefined ? 'none' : value)),
  )
const unhandled = (join, options = {}) =>
  group('g', { streamJoins: { j: { left, right, withinMs: 10, graceMs: 0, ...join } }, outputs: [out], ...options })
const joining = (join, options = {}) => unhandled(join, options).onJoin('j', report)

test('an unmatched record is reported once no partner can come, with its own time, and then nothing is kept', async () => {
  const g = joining({ type: 'outer', beforeMs: 0, graceMs: 5 }, { time: { idleTimeoutMs: 1 } })
  const tester = await testerOf(g)
  await sendAt(tester, right, 'a', 99)
  await sendAt(tester, left, 'a', 100)
  await tester.advance(15)
  expect(await tester.read(out)).toMatchObject([{ value: ['none', 99], timestamp: 99 }])
  await tester.advance(1)
  expect(await tester.read(out)).toMatchObject([{ value: [100, 'none'], timestamp: 100 }])
  await tester.restart()
  await tester.advance(1000)
  expect(await valuesOf(tester, out)).toEqual([])
  expect(await stateSize(tester, g)).toBe(0)
})

test("a record's partners come in order of time, and a handler's changes to a value reach no other pair", async () => {
  const g = unhandled({ graceMs: 10 }).onJoin('j', async (ctx, list, time) => {
    await null
    list.push(time)
    ctx.emit(out, ctx.key, list)
  })
  const tester = await testerOf(g)
  await sendAt(tester, right, 'a', 5, 3, 4)
  await tester.send(left, 'a', [], { timestamp: 6 })
  expect(await valuesOf(tester, out)).toEqual([[3], [4], [5]])
})

test('a tombstone of a nullable stream is a record, not a missing partner', async () => {
  const nullable = stream('right', codec.nullable(json))
  const tester = await testerOf(joining({ right: nullable, type: 'left' }))
  await tester.send(nullable, 'a', null, { timestamp: 1 })
  await sendAt(tester, left, 'a', 2, 50, 100)
  expect(await valuesOf(tester, out)).toEqual([
    [2, null],
    [50, 'none'],
  ])
})

test('a key with too many waiting records fails the next, and takes more once some have left', async () => {
  const g = joining({ maxBuffered: 2 }, { onError: 'dead-letter' })
  const tester = await testerOf(g)
  await sendAt(tester, left, 'a', 1, 2, 3, 30)
  const letters = await tester.read(g.deadLetters)
  expect(letters.map(({ value }) => String(value))).toEqual(['3'])
  expect(String(letters[0].headers['millrace.error.message'])).toContain(
    '2 records of left waiting in join j. Raise maxBuffered',
  )
})

test('a record whose pair fails leaves no trace, and an unmatched one that fails becomes a dead letter', async () => {
  const g = unhandled({ type: 'left' }, { onError: 'dead-letter' }).onJoin('j', () => {
    throw new Error('no')
  })
  const tester = await testerOf(g)
  await sendAt(tester, left, 'a', 1)
  await sendAt(tester, right, 'a', 2, 100)
  expect((await valuesOf(tester, g.deadLetters)).map(String)).toEqual(['2', '1'])
})

test('a waiting record needs no encoder, and its schema is loaded again after a restart', async () => {
  const world = new World()
  const prepared = []
  const run = async (topic: string, text: string) => {
    const loaded = new Set()
    const readOnly = {
      encode: () => expect.unreachable(),
      decode: (bytes) => (loaded.has(`${bytes[0]}`) ? bytes.toString() : expect.unreachable()),
      needs: (bytes) => `${bytes[0]}`,
      async prepare({ topic: preparedFor, needs, writes }) {
        prepared.push(`${preparedFor} ${writes}`)
        for (const need of needs) loaded.add(need)
      },
    }
    const app = world.app()
    const emitter = app.emitter(stream(topic, codec.string))
    app.processor(joining({ left: stream('left', readOnly), right: stream('right', codec.string) }))
    await app.start()
    await emitter.emit('a', text, { timestamp: 1 })
    await app.drain()
    await app.stop()
  }
  await run('left', 'order')
  await run('right', 'paid')
  world.deleteStores()
  await run('right', 'again')
  expect((await world.read('out')).map(({ value }) => value)).toEqual(['["order","paid"]', '["order","again"]'])
  expect(new Set(prepared)).toEqual(new Set(['left false']))
})

test.each([
  [() => unhandled({ graceMs: undefined }), 'it needs graceMs'],
  [() => unhandled({ right: left }), 'both sides are left'],
  [() => unhandled({ type: 'right' }), 'type must be one of'],
  [() => unhandled({ right: stream('r', json, { key: codec.long }) }), 'r has long keys'],
  [() => unhandled({}).on(stream('left', codec.string), report), 'a second codec'],
  [() => unhandled({}, { windows: { j: { value: json, sizeMs: 1 } } }), 'a window has this name too'],
  [() => unhandled({}, { guarantee: 'at-least-once' }), "need guarantee: 'exactly-once'"],
  [() => createApp().processor(unhandled({})), 'join j has no handler'],
])('a wrong join is refused: %s', (define, message) => {
  expect(define).toThrow(
    expect.objectContaining({ code: 'INVALID_DEFINITION', message: expect.stringContaining(message) }),
  )
})
