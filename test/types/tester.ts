import { codec, createApp, group, stream, table } from 'millrace'
import { createTester } from 'millrace/testing'

const orders = stream('orders', codec.json<{ cents: number }>())
const notes = stream('notes', codec.string)
const byNumber = table('by-number', codec.string, { key: codec.long })
const spend = group('spend', {
  table: codec.int64,
  visitors: { scale: codec.json<number>(), audit: codec.json<null>() },
})
  .on(orders, () => {})
  .onVisit('scale', () => {})
  .onVisit('audit', () => {})
const tester = await createTester(spend)

await tester.send(orders, 'a', { cents: 1 })
// @ts-expect-error: the value has the wrong type
await tester.send(orders, 'a', 'text')
await tester.sendAll([
  { topic: orders, key: 'a', value: { cents: 1 }, timestamp: 0 },
  { topic: notes, key: 'a', value: 'text' },
])
await tester.sendAll([1, 2].map((cents) => ({ topic: orders, key: 'a', value: { cents } })))
await tester.sendAll([
  // @ts-expect-error: the value is another topic's
  { topic: orders, key: 'a', value: 'text' },
  { topic: notes, key: 'a', value: 'text' },
])

await tester.seed(spend.table, { a: 1n, b: null })
await tester.seed(byNumber, new Map([[1n, 'one']]))
await tester.seed(byNumber, [[1n, 'one']])
// @ts-expect-error: the value has the wrong type
await tester.seed(spend.table, { a: 1 })
// @ts-expect-error: an object's keys are strings
await tester.seed(byNumber, { 1: 'one' })

export const total: bigint | undefined = await tester.get(spend.table, 'a')
export const cents: number[] = (await tester.read(orders)).map(({ value }) => value.cents)
// @ts-expect-error: the key has the wrong type
await tester.get(byNumber, 'a')

await tester.visit(spend, 'scale', 2)
await tester.visit(spend, 'audit')
await createApp().visit('spend', 'scale', 2)
// @ts-expect-error: the payload is missing
await tester.visit(spend, 'scale')
// @ts-expect-error: there is no such visitor
await createApp().visit(spend, 'other', 2)
