import { codec, group, stream } from 'millrace'
import { expect, test } from 'vitest'
import { count, input, json, out, rowsOf, sendAt, stateSize, testerOf, valuesOf } from './support.ts'

const HOUR = 3_600_000
const DAY = 24 * HOUR
const add = (a, b) => a + b

const counter = (window, options = {}) =>
  group('g', { windows: { w: { value: json, ...window } }, outputs: [out], ...options }).on(input, count)
const reporter = (window, options = {}) =>
  counter(window, options).onWindowClose('w', (ctx, n, { start, end }) => ctx.emit(out, ctx.key, [start, end, n]))

test('an offset makes local days', async () => {
  const newYork = counter({ sizeMs: DAY, offsetMs: 5 * HOUR })
  const tester = await testerOf(newYork)
  const [first, second, third] = [1, 2, 3].map((day) => Date.parse(`2001-01-0${day}T00:00-05:00`))
  await sendAt(tester, input, 'a', first, second - 1, second)
  expect(rowsOf(await tester.entries(newYork.windows.w))).toEqual([
    ['a', first, second, 2],
    ['a', second, third, 1],
  ])
})

test.each([
  ['update', [1, 2, 1, 3, 2]],
  ['close', [3]],
])("emit: '%s' says when a value reaches the results", async (emit, values) => {
  const g = counter({ sizeMs: 10, graceMs: 5, emit })
  const tester = await testerOf(g)
  for (const time of [1, 2, 14, 9, 15]) await sendAt(tester, input, 'a', time)
  expect(await valuesOf(tester, g.windows.w)).toEqual(values)
})

test('a record that bridges two sessions merges them in order, and deletes both', async () => {
  const g = group('g', { windows: { w: { value: json, gapMs: 10, graceMs: 50, merge: (a, b) => `(${a}|${b})` } } }).on(
    input,
    (ctx, time) => ctx.updateWindow('w', (text = '') => `${text}.${time}`),
  )
  const tester = await testerOf(g)
  await sendAt(tester, input, 'a', 18, 0, 28)
  await tester.read(g.windows.w)
  await sendAt(tester, input, 'a', 9)
  expect(rowsOf(await tester.read(g.windows.w)).sort()).toEqual([
    ['a', 0, 10, null],
    ['a', 0, 28, '(.0|.18).9'],
    ['a', 18, 28, null],
  ])
  expect(await tester.get(g.windows.w, { key: 'a', start: 28, end: 38 })).toBe('.28')
})

test('without a handler a late record is counted and logged, and its other effects stand', async () => {
  const warnings = []
  const logger = { debug() {}, info() {}, error() {}, warn: (_, message) => warnings.push(message) }
  const g = group('g', { windows: { w: { value: json, sizeMs: 10 } }, outputs: [out] }).on(input, (ctx) =>
    ctx.emit(out, ctx.key, count(ctx)),
  )
  const tester = await testerOf(g, { logger })
  await sendAt(tester, input, 'a', 10, 9, 3, 11)
  expect(await valuesOf(tester, out)).toEqual([true, false, false, true])
  expect(JSON.stringify(tester.status())).toContain('"late":2')
  expect(warnings).toEqual([expect.stringContaining('A record of in is too late for w: it is 1 ms behind')])
})

test('a late record is counted once, however often it is tried', async () => {
  let failures = 2
  const g = group('g', { windows: { w: { value: json, sizeMs: 10 } }, retry: { attempts: 2, delayMs: 1 } })
  const tester = await testerOf(
    g.on(input, (ctx) => {
      if (!count(ctx) && failures-- > 0) throw new Error('not yet')
    }),
  )
  await sendAt(tester, input, 'a', 10, 9)
  await tester.advance(1000)
  expect(failures).toBe(-1)
  expect(JSON.stringify(tester.status())).toContain('"late":1')
})

test.each([
  ['A run of w', (g, feed) => g.onWindowClose('w', feed)],
  ['A record of in', (g, feed) => g.onLate(input, feed)],
])('lateness that no late handler can get is logged, with advice that applies: %s', async (subject, withHandler) => {
  const warnings = []
  const logger = { debug() {}, info() {}, error() {}, warn: (_, message) => warnings.push(message) }
  const g = group('g', { windows: { w: { value: json, sizeMs: 10 }, long: { value: json, sizeMs: 30 } } })
  const feed = (ctx) => ctx.updateWindow('long', () => 1)
  const tester = await testerOf(withHandler(g.on(input, count), feed), { logger })
  await sendAt(tester, input, 'a', 29, 30, 1)
  expect(warnings).toEqual([expect.stringMatching(`^${subject} is too late for long.*updateWindow\\(\\) returns`)])
})

test.each([
  [{ sizeMs: 10, advanceMs: 5 }, [1, 2, 2, 3]],
  [{ gapMs: 10, merge: add }, [1, 2, 3, 4]],
])('ctx.window reads what the run has written: %j', async (window, values) => {
  const g = group('g', { windows: { w: { value: json, ...window } }, outputs: [out] }).on(input, (ctx) => {
    count(ctx)
    ctx.emit(out, ctx.key, ctx.window('w'))
    expect(ctx.window('w', new Date(500))).toBeUndefined()
  })
  const tester = await testerOf(g)
  await sendAt(tester, input, 'a', 4, 9, 10, 14)
  expect(await valuesOf(tester, out)).toEqual(values)
})

test('closing windows feed longer ones that have more grace', async () => {
  const windows = { w: { value: json, sizeMs: 10 }, long: { value: json, sizeMs: 30, graceMs: 1, emit: 'close' } }
  const g = group('g', { windows })
    .on(input, count)
    .onWindowClose('w', (ctx, n) => ctx.updateWindow('long', (sum = 0) => sum + n))
  const tester = await testerOf(g)
  await sendAt(tester, input, 'a', 0, 1, 15, 29, 30, 1000)
  expect(rowsOf(await tester.entries(g.windows.long))).toEqual([
    ['a', 0, 30, 4],
    ['a', 30, 60, 1],
  ])
})

test.each([[{ sizeMs: HOUR }], [{ gapMs: HOUR, merge: add }]])(
  'in silence a window closes once, and its retention ends: %j',
  async (window) => {
    const g = reporter({ ...window, retentionMs: DAY }, { time: { idleTimeoutMs: 1000 } })
    const tester = await testerOf(g)
    await sendAt(tester, input, 'a', 0)
    await tester.advance(HOUR - 1)
    expect(await valuesOf(tester, out)).toEqual([])
    await tester.advance(1)
    expect(await valuesOf(tester, out)).toEqual([[0, HOUR, 1]])
    await tester.restart()
    await tester.advance(DAY - 1)
    expect(await stateSize(tester, g)).toBe(1)
    await tester.advance(1)
    expect(await stateSize(tester, g)).toBe(0)
    expect(await valuesOf(tester, out)).toEqual([])
  },
)

test('without an idle timeout, silence closes nothing', async () => {
  const tester = await testerOf(reporter({ sizeMs: 10 }))
  await sendAt(tester, input, 'a', 0)
  await tester.advance(DAY)
  expect(await valuesOf(tester, out)).toEqual([])
})

const failAtClose = (onError) =>
  counter({ sizeMs: 10, emit: 'close', history: true }, { onError }).onWindowClose('w', (ctx) => {
    ctx.emit(out, ctx.key, 'never')
    throw new Error('no')
  })

test('a window closes although its handler fails, and the dead letter holds its value', async () => {
  const g = failAtClose('dead-letter')
  const tester = await testerOf(g)
  await sendAt(tester, input, 'a', 1, 2, 10)
  expect(rowsOf(await tester.read(g.windows.w))).toEqual([['a', 0, 10, 2]])
  expect(rowsOf(await tester.read(g.history.w))).toEqual([['a', 0, 10, 2]])
  expect((await valuesOf(tester, g.deadLetters)).map(String)).toEqual(['2'])
  expect(await valuesOf(tester, out)).toEqual([])
})

test('history is stamped with the wall clock, so that no retention takes it at once, and is read in event time', async () => {
  const g = counter({ sizeMs: 10, history: true })
  const reader = group('reader', { outputs: [out] }).on(g.history.w, (ctx) => ctx.emit(out, ctx.key.key, ctx.timestamp))
  const now = Date.UTC(2031, 0)
  const tester = await testerOf([g, reader], { now })
  await sendAt(tester, input, 'a', 1, 10)
  expect(await tester.read(g.history.w)).toMatchObject([{ value: 1, timestamp: now }])
  expect(await valuesOf(tester, out)).toEqual([9])
})

test('a close handler that stops the app gets its window again after the restart', async () => {
  const tester = await testerOf(failAtClose('stop'))
  await expect(sendAt(tester, input, 'a', 1, 2, 10)).rejects.toThrow('window w in partition 0 (key "a"')
  await tester.restart({ groups: reporter({ sizeMs: 10, emit: 'close', history: true }) })
  await tester.drain()
  expect(await valuesOf(tester, out)).toEqual([[0, 10, 2]])
})

test('an update that throws changes none of the hopping windows, even if it is caught', async () => {
  const g = group('g', { windows: { w: { value: json, sizeMs: 10, advanceMs: 5 } } }).on(input, (ctx) => {
    const update = () => ctx.updateWindow('w', (_, { start }) => (start === 5 ? Number.NaN : 1))
    expect(update).toThrow(expect.objectContaining({ code: 'ENCODE_FAILED' }))
  })
  const tester = await testerOf(g)
  await sendAt(tester, input, 'a', 7)
  expect(await stateSize(tester, g)).toBe(0)
})

test('emit, graceMs and retentionMs can change while windows are open', async () => {
  const g = reporter({ sizeMs: 10, emit: 'close', retentionMs: 5 })
  const tester = await testerOf(g)
  await sendAt(tester, input, 'a', 1, 11)
  await tester.restart({ groups: reporter({ sizeMs: 10, emit: 'update', graceMs: 1 }) })
  await sendAt(tester, input, 'a', 12)
  await tester.restart({ groups: reporter({ sizeMs: 10, emit: 'close', graceMs: 5 }) })
  await sendAt(tester, input, 'a', 24, 13, 25)
  expect(await valuesOf(tester, out)).toEqual([
    [0, 10, 1],
    [10, 20, 3],
  ])
  expect(rowsOf(await tester.entries(g.windows.w))).toEqual([
    ['a', 0, 10, 1],
    ['a', 10, 20, 3],
  ])
})

test('a session carries on through changes of emit', async () => {
  const sessions = (emit) => reporter({ gapMs: 10, merge: add, emit })
  const tester = await testerOf(sessions('update'))
  await sendAt(tester, input, 'a', 1, 5)
  for (const [emit, ...times] of [
    ['close', 3],
    ['update', 6],
    ['close', 7, 8, 100],
  ]) {
    await tester.restart({ groups: sessions(emit) })
    await sendAt(tester, input, 'a', ...times)
  }
  expect(await valuesOf(tester, out)).toEqual([[1, 18, 6]])
  expect(rowsOf(await tester.entries(sessions('close').windows.w))).toEqual([['a', 1, 18, 6]])
})

test('at least once, windows close and are restored', async () => {
  const tester = await testerOf(reporter({ sizeMs: 10, emit: 'close' }, { guarantee: 'at-least-once' }))
  await sendAt(tester, input, 'a', 1, 2)
  await tester.restart()
  await sendAt(tester, input, 'a', 3, 10)
  expect(await valuesOf(tester, out)).toEqual([[0, 10, 3]])
})

test('another group with state can take the results as its input', async () => {
  const g = counter({ sizeMs: 10 })
  const copy = group('copy', { table: json }).on(g.windows.w, (ctx, n) => ctx.setValue(n))
  const tester = await testerOf([g, copy], { partitions: 4 })
  for (const key of ['a', 'b', 'c']) await sendAt(tester, input, key, 101, 102)
  expect(await tester.entries(copy.table)).toHaveLength(3)
  expect(await tester.entries(copy.table)).toEqual(await tester.entries(g.windows.w))
})

test("a value that cannot be decoded stops the app, whatever the group's policy", async () => {
  const tester = await testerOf(
    group('g', { windows: { w: { value: codec.string, sizeMs: 10 } } }).on(input, (ctx) =>
      ctx.updateWindow('w', () => '{'),
    ),
  )
  await sendAt(tester, input, 'a', 1)
  await tester.restart({ groups: counter({ sizeMs: 10 }, { onError: 'skip' }) })
  await expect(sendAt(tester, input, 'a', 2)).rejects.toMatchObject({
    code: 'DECODE_FAILED',
    message: expect.stringContaining('a@1970-01-01T00:00:00.000Z..1970-01-01T00:00:00.010Z'),
  })
})

test.each([
  [(ctx) => ctx.updateWindow('toString', () => 1), 'which is not declared. Add it to "windows"'],
  [(ctx) => ctx.updateWindow('w', 1), 'takes a function'],
  [(ctx) => ctx.updateWindow('w', () => {}), 'JSON cannot hold undefined'],
  [(ctx) => ctx.updateWindow('w', async () => 1), 'the update gave a promise'],
  [(ctx) => ctx.updateWindow('w', () => Promise.reject(new Error('no'))), 'the update gave a promise'],
  [(ctx) => ctx.updateWindow('w', () => count(ctx)), 'was called inside an update'],
  [(ctx) => ctx.window('w', '2001'), 'must be a Date or whole epoch milliseconds'],
])('a wrong call fails its record: %s', async (handler, message) => {
  const tester = await testerOf(group('g', { windows: { w: { value: json, sizeMs: 10 } } }).on(input, handler))
  await expect(sendAt(tester, input, 'a', 1)).rejects.toThrow(message)
})

test.each([
  [{ sizeMs: 10, value: undefined }, 'Add "value: codec"'],
  [{ sizeMs: 10, value: codec.nullable(json) }, 'not nullable'],
  [{}, 'give either sizeMs, or gapMs'],
  [{ sizeMs: 10, gapMs: 10 }, 'give either sizeMs, or gapMs'],
  [{ sizeMs: 0.5 }, 'sizeMs must be a whole number'],
  [{ sizeMs: 10, grace: 1 }, 'there is no option "grace"'],
  [{ sizeMs: 10, advanceMs: 11 }, 'records between two windows would be lost'],
  [{ sizeMs: DAY, advanceMs: 1000 }, 'would update 86400 windows, and the limit is 1000. Raise advanceMs to 86400'],
  [{ sizeMs: 10, merge: add }, 'only sessions merge'],
  [{ gapMs: 10 }, 'Add "merge:'],
  [{ gapMs: 10, merge: add, offsetMs: 1 }, 'sessions have no advanceMs or offsetMs'],
])('a wrong window is refused: %j', (window, message) => {
  expect(() => counter(window)).toThrow(
    expect.objectContaining({ code: 'INVALID_DEFINITION', message: expect.stringContaining(message) }),
  )
})

const windows = { w: { value: json, sizeMs: 10 } }
test.each([
  [() => group('g', { windows: { 'a/b': windows.w } }), 'a name has 1 to 64 letters'],
  [() => group('g', { windows: { w: null } }), 'the options must be an object'],
  [() => counter({ gapMs: 1, merge: add }, { guarantee: 'at-least-once' }), "need guarantee: 'exactly-once'"],
  [() => group('g', { windows }).on(stream('s', json, { key: codec.nullable(json) }), count), 'needs a key'],
  [() => group('g', { windows }).onLate(input, count), 'which is not an input'],
  [() => group('g').on(input, count).onLate(input, count), 'no record is late'],
  [() => counter(windows.w).onWindowClose('v', count), 'Add it to "windows"'],
  [() => group('g', { windows, outputs: [counter(windows.w).windows.w] }), 'holds its own state'],
])('a wrong group is refused: %s', (define, message) => {
  expect(define).toThrow(message)
})
