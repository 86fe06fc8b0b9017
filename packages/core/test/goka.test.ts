import { expect, test } from 'vitest'
import { codec } from '../src/codecs/index.ts'
import { goka } from '../src/definitions/goka.ts'
import { graphOf } from '../src/definitions/group.ts'
import { stream } from '../src/definitions/topic.ts'

const clicks = goka.stream('clicks', codec.string)

test("a Goka group has Goka's topics and partitioner, and writes no transactions", () => {
  const graph = graphOf(goka.group('counts', { table: codec.int64, loop: codec.string }).on(clicks, () => {}))
  expect([graph.table, graph.loop]).toMatchObject([
    { name: 'counts-table', partitioner: 'fnv1a' },
    { name: 'counts-loop', partitioner: 'fnv1a' },
  ])
  expect(graph.options.guarantee).toBe('at-least-once')
  expect(graphOf(goka.group('stateless')).options.guarantee).toBe('at-least-once')
})

test('options that are given win, and undefined ones do not', () => {
  const custom = () => 0
  expect(goka.stream('s', codec.string, { partitioner: custom }).partitioner).toBe(custom)
  const kept = goka.table('t', codec.int64, { partitions: 3, partitioner: undefined })
  expect(kept).toMatchObject({ kind: 'table', partitions: 3, partitioner: 'fnv1a' })
  expect(graphOf(goka.group('g', { guarantee: 'exactly-once' })).options.guarantee).toBe('exactly-once')
  expect(graphOf(goka.group('g', { guarantee: undefined })).options.guarantee).toBe('at-least-once')
})

test('refuses an input that Goka would place otherwise, and bad options', () => {
  const other = stream('other', codec.string)
  expect(() => goka.group('g').on(other, () => {})).toThrow('other uses murmur2, but the group uses fnv1a')
  expect(() => goka.table('t', codec.string, 12)).toThrow('the options must be an object')
  expect(() => goka.group('g', { tabel: codec.string })).toThrow('there is no option "tabel"')
})
