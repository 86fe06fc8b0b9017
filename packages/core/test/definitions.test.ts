import { codec, createApp, group, stream, table } from 'millrace'
import { expect, test } from 'vitest'

const text = codec.string
const input = stream('in', text)
const handler = () => {}

test('definitions are frozen, and each method gives a new group', () => {
  const base = group('g', { table: text })
  const withInput = base.on(input, handler)
  expect([input, base, withInput, base.table].every(Object.isFrozen)).toBe(true)
  expect(() => createApp().processor(base)).toThrow('it has no input')
  expect(() => createApp().processor(withInput)).not.toThrow()
})

test("a group's table takes the key codec and partitioner of its first input", () => {
  const goka = stream('in', text, { key: codec.long, partitioner: 'fnv1a' })
  const { table: made } = group('g', { table: text }).on(goka, handler)
  expect(made).toMatchObject({ kind: 'table', name: 'g-table', key: codec.long, partitioner: 'fnv1a' })
})

test.each([
  [() => stream('../up', text), '"../up" cannot name a stream'],
  [() => table('..', text), 'cannot name a table'],
  [() => group('g'.repeat(237)), 'Use 1 to 236 letters'],
  [() => stream('s', codec.json), 'expected a codec'],
  [() => stream('s', text, { partition: 3 }), 'there is no option "partition"'],
  [() => stream('s', text, { partitions: 0 }), 'partitions must be a whole number from 1 to 10000, but is 0'],
  [() => stream('s', text, { partitioner: 'constructor' }), 'partitioner must be'],
  [() => table('t', text, { key: codec.nullable(text) }), 'cannot be nullable'],
  [() => group('g', { joins: [input] }), 'joins must be an array of table(...) definitions'],
  [() => group('g', { retry: {} }), 'retry needs attempts'],
  [() => group('g', { deadLetterTopic: 'dead' }), 'onError is not "dead-letter"'],
  [() => group('g').on('in', handler), '.on() takes stream(...) or table(...) definitions'],
  [() => group('g', { table: text }).on(table('g-table', text), handler), 'it would feed itself for ever'],
  [() => group('g', { outputs: [table('t', text)] }).on(table('t', text), handler), 'it reads and writes t'],
  [() => group('g', { time: { idleMs: 1 } }), 'time: there is no option "idleMs"'],
  [() => group('g', { timers: { a: text } }).onTimer('b', handler), '"b", which is not declared. Add it to "timers"'],
  [
    () =>
      group('g', { timers: { a: text } })
        .onTimer('a', handler)
        .onTimer('a', handler),
    'called twice for a',
  ],
  [() => group('g', { timers: { a: text } }).onTimer('a'), 'a handler is a function'],
  [() => group('g').onVisit('toString', handler), 'Add it to "visitors"'],
  [() => group('g').on(input, function* () {}), 'a generator would never run'],
  [() => group('g').on(input), 'a handler is a function'],
  [() => group('g').on(input, handler).on(input, handler), 'in is among its inputs twice'],
  [() => group('g').onLoop(handler), 'needs a loop'],
  [
    () => group('g').on([input, stream('b', text, { key: codec.long })], handler),
    'b has long keys, but the group has string',
  ],
  [
    () => group('g', { joins: [table('t', text, { partitioner: 'crc32' })] }).on(input, handler),
    't uses crc32, but the group uses murmur2',
  ],
  [
    () => group('g', { table: text }).on(stream('s', text, { key: codec.nullable(text) }), handler),
    'needs a key on every record',
  ],
  [() => group('g', { table: text, outputs: [table('g-table', text)] }), 'is its own table'],
  [() => createApp().processor(group('g', { loop: text }).on(input, handler)), 'Add .onLoop'],
  [() => createApp().processor(group('g', { timers: { a: text } }).on(input, handler)), "Add .onTimer('a'"],
  [
    () => createApp().processor(group('g', { table: text, visitors: { a: text } }).on(input, handler)),
    "Add .onVisit('a'",
  ],
])('a wrong definition is refused: %s', (define, message) => {
  expect(define).toThrow(
    expect.objectContaining({ code: 'INVALID_DEFINITION', message: expect.stringContaining(message) }),
  )
})

test('a join with other keys than the default is accepted before the first input is known', () => {
  const options = { key: codec.long, partitioner: 'fnv1a' }
  const joins = [table('t', text, options)]
  expect(group('g', { table: text, joins }).on(stream('s', text, options), handler).table).toMatchObject(options)
})

test.each([
  [() => createApp({ brokers: ['localhost:9092'] }), 'there is no option "brokers"'],
  [() => createApp({ commitIntervalMs: '100' }), 'commitIntervalMs must be a whole number'],
  [() => createApp({ instanceId: 'a b' }), 'instanceId must be'],
  [() => createApp({ logger: console.log }), 'logger must be'],
  [() => createApp().view(input), `takes a table, or a group's .table, not the stream "in".`],
  [() => createApp().view(group('g', { table: text })), 'not the group "g".'],
  [() => createApp().view({ kind: 'group', name: 'g' }), "not { kind: 'group', name: 'g' }."],
  [() => createApp().view(group('g').table), 'not undefined'],
  [() => createApp().processor(table('t', text)), 'takes a group or a sink, not the table "t".'],
  [() => createApp().on('toString', handler), 'takes one of restore, rebuild'],
])('a wrong argument is refused: %s', (call, message) => {
  expect(call).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(message) }))
})
