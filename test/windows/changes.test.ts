import { group } from 'millrace'
import { expect, test } from 'vitest'
import { count, input, json, left, out, right, rowsOf, sendAt, stateSize, testerOf, valuesOf } from './support.ts'

const add = (a, b) => a + b
const reportTo = (ctx, n, { start, end }) => ctx.emit(out, ctx.key, [start, end, n])
const reporter = (window, options = {}) =>
  group('g', { windows: { w: { value: json, ...window } }, outputs: [out], ...options })
    .on(input, count)
    .onWindowClose('w', reportTo)
    .onLate(input, (ctx, time) => ctx.emit(out, ctx.key, `late ${time}`))

const joining = (join, options = {}) =>
  group('g', {
    streamJoins: { j: { left, right, withinMs: 10, graceMs: 0, ...join } },
    outputs: [out],
    ...options,
  }).onJoin('j', (ctx, a = 'none', b = 'none') => ctx.emit(out, ctx.key, [a, b]))

/** It keeps other windows, and so its timers. */
const without = (inputs, options = {}) =>
  group('g', { windows: { other: { value: json, sizeMs: 10 } }, ...options }).on(inputs, () => {})

test.each([
  [{ sizeMs: 10 }, [0, 10, 2]],
  [{ sizeMs: 10, emit: 'close' }, [0, 10, 2]],
  [{ gapMs: 10, merge: add }, [1, 11, 2]],
])('a longer grace does not reopen a window that has been reported: %j', async (window, report) => {
  const g = reporter({ ...window, history: true })
  const tester = await testerOf(g)
  await sendAt(tester, input, 'a', 1, 1)
  await sendAt(tester, input, 'b', 50)
  await tester.restart({ groups: reporter({ ...window, history: true, graceMs: 100 }) })
  await sendAt(tester, input, 'a', 1)
  await sendAt(tester, input, 'b', 140)
  expect(await valuesOf(tester, out)).toEqual([report, 'late 1'])
  expect(rowsOf(await tester.read(g.history.w))).toEqual([['a', ...report]])
  expect(rowsOf(await tester.entries(g.windows.w))[0]).toEqual(['a', ...report])
})

test('at least once, where a crash can leave a value without its timer, such a window takes records', async () => {
  const counter = (graceMs) => reporter({ sizeMs: 10, graceMs }, { guarantee: 'at-least-once' })
  const tester = await testerOf(counter(0))
  await sendAt(tester, input, 'a', 1, 10)
  await tester.restart({ groups: counter(5) })
  await sendAt(tester, input, 'a', 2, 15)
  expect(await valuesOf(tester, out)).toEqual([
    [0, 10, 1],
    [0, 10, 2],
  ])
})

test('a longer grace or reach keeps the records that wait in a join for that much longer', async () => {
  const tester = await testerOf(joining({ type: 'left' }))
  await sendAt(tester, left, 'a', 1)
  await sendAt(tester, left, 'b', 2)
  await sendAt(tester, left, 'c', 3)
  await tester.restart({ groups: joining({ type: 'left', withinMs: 20, graceMs: 100 }) })
  await sendAt(tester, right, 'x', 100)
  await sendAt(tester, right, 'a', 5)
  await sendAt(tester, right, 'b', 22)
  await sendAt(tester, right, 'x', 123)
  expect(await valuesOf(tester, out)).toEqual([
    [1, 5],
    [2, 22],
  ])
  await sendAt(tester, right, 'x', 124)
  expect(await valuesOf(tester, out)).toEqual([[3, 'none']])
})

test('a record that a longer grace has kept is still reported after the grace is lowered again', async () => {
  const tester = await testerOf(joining({ type: 'left' }))
  await sendAt(tester, left, 'a', 1, 2)
  await tester.restart({ groups: joining({ type: 'left', graceMs: 100 }) })
  await sendAt(tester, right, 'x', 50)
  await tester.restart({ groups: joining({ type: 'left' }) })
  await sendAt(tester, right, 'x', 500)
  expect(await valuesOf(tester, out)).toEqual([
    [1, 'none'],
    [2, 'none'],
  ])
})

test.each([
  [{ sizeMs: 10 }, 'skip', [0, 10, 1]],
  [{ gapMs: 10, merge: add }, 'dead-letter', [1, 11, 1]],
])(
  'an open window of a removed name stops the group, which says how to go on: %j, %s',
  async (window, onError, row) => {
    const kept = { ...window, retentionMs: 1000 }
    const tester = await testerOf(reporter(kept, { onError }))
    await sendAt(tester, input, 'a', 1)
    await tester.restart({ groups: without(input, { onError }) })
    await expect(sendAt(tester, input, 'a', 50)).rejects.toThrow(/window w in .* leave out ctx.updateWindow\(\)/)

    const unused = group('g', { windows: { w: { value: json, ...kept } }, outputs: [out] })
    await tester.restart({ groups: unused.on(input, () => {}).onWindowClose('w', reportTo) })
    await tester.drain()
    expect(await valuesOf(tester, out)).toEqual([row])
    // Its retention need not be waited for.
    await tester.restart({ groups: without(input) })
    await sendAt(tester, input, 'a', 5000)
  },
)

test('a join can be removed while its streams flow, and declared again', async () => {
  const tester = await testerOf(joining({ type: 'left' }))
  await sendAt(tester, left, 'a', 1)
  await tester.restart({ groups: without([left, right], { onError: 'skip' }) })
  await expect(sendAt(tester, left, 'a', 50)).rejects.toThrow("Declare it again with type: 'inner'")
  await tester.restart({ groups: joining({}) })
  await tester.drain()
  await tester.restart({ groups: without([left, right]) })
  await sendAt(tester, left, 'a', 100)

  const again = joining({}, { time: { idleTimeoutMs: 1 } })
  await tester.restart({ groups: again })
  await sendAt(tester, left, 'a', 200)
  await tester.advance(1000)
  expect(await stateSize(tester, again)).toBe(0)
})
