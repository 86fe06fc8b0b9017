// Checked by `npm run typecheck` and never run. Each @ts-expect-error is a mistake that must not compile.
import {
  type ContextOf,
  codec,
  createApp,
  group,
  type Lateness,
  type Stream,
  stream,
  type Table,
  type WindowKey,
  type WindowSpan,
  windowsOf,
} from 'millrace'
import { serve } from 'millrace/http'
import { deltaSink } from 'millrace/sink'
import { expectTypeOf } from 'vitest'

interface Order {
  cents: number
}
interface Payment {
  bank: string
}
const orders = stream('orders', codec.json<Order>(), { key: codec.long })
const payments = stream('payments', codec.json<Payment>(), { key: codec.long })
const named = stream('named', codec.string)

const base = group('shop', {
  table: codec.string,
  windows: {
    daily: { value: codec.int64, sizeMs: 1000, history: true },
    visits: {
      value: codec.json<string[]>(),
      gapMs: 10,
      merge: (earlier, later) => {
        expectTypeOf(earlier).toEqualTypeOf<string[]>()
        return [...earlier, ...later]
      },
    },
  },
})

const shop = base
  .on(orders, (ctx, order) => {
    expectTypeOf(ctx.value()).toEqualTypeOf<string | undefined>()
    expectTypeOf(ctx.window('visits')).toEqualTypeOf<string[] | undefined>()
    ctx.updateWindow('daily', (sum = 0n, { start }) => sum + BigInt(order.cents + start))
    ctx.updateWindow('visits', (pages = []) => [...pages, 'page'])
    // @ts-expect-error: not among the windows
    ctx.updateWindow('weekly', () => 1n)
    // @ts-expect-error: the wrong value
    ctx.updateWindow('daily', () => 1)
    // @ts-expect-error: a new window has no value
    ctx.updateWindow('daily', (sum) => sum + 1n)
    // @ts-expect-error: an update is synchronous
    ctx.updateWindow('daily', async () => 1n)
  })
  .onWindowClose('daily', (ctx, sum, span) => {
    expectTypeOf([ctx.key, sum]).toEqualTypeOf<bigint[]>()
    expectTypeOf(span).toEqualTypeOf<WindowSpan>()
  })
  .onLate(orders, (_, order, late) => {
    expectTypeOf(order).toEqualTypeOf<Order>()
    expectTypeOf(late).toEqualTypeOf<Lateness>()
  })
expectTypeOf<ContextOf<typeof shop>['key']>().toEqualTypeOf<bigint>()
expectTypeOf(shop.windows.daily).toEqualTypeOf<Table<bigint, WindowKey<bigint>, 'shop-daily-windows'>>()
expectTypeOf(shop.history.daily).toEqualTypeOf<Stream<bigint, WindowKey<bigint>, 'shop-daily-history'>>()
// @ts-expect-error: it keeps no history
shop.history.visits
// @ts-expect-error: not among the windows
shop.onWindowClose('weekly', () => {})
// @ts-expect-error: no stream joins
shop.onJoin('paid', () => {})

const app = createApp()
const days = app.view(shop.windows.daily)
serve(app, { views: [days] })
days.range({ ...windowsOf(1n, { from: new Date() }), limit: 1 })
// @ts-expect-error: its keys are bigints
days.range(windowsOf('one'))
app.processor(
  deltaSink(shop.history.daily, { location: 'x', transform: ({ key, value }) => ({ n: (key?.key ?? 0n) + value }) }),
)

const value = codec.json<number>()
// @ts-expect-error: sessions need merge
group('g', { windows: { w: { value, gapMs: 1 } } })
// @ts-expect-error: merge gives the wrong value
group('g', { windows: { w: { value, gapMs: 1, merge: (a, b) => `${a}${b}` } } })
// @ts-expect-error: a size or a gap, not both
group('g', { windows: { w: { value, sizeMs: 1, gapMs: 1, merge: Math.max } } })
// @ts-expect-error: nor neither
group('g', { windows: { w: { value } } })
// @ts-expect-error: a misspelt option
group('g', { windows: { w: { value, sizeMs: 1, grace: 1 } } })

const bare = group('bare').on(orders, (ctx) => {
  // @ts-expect-error: no windows
  ctx.updateWindow('daily', () => 1)
})
// @ts-expect-error: nothing to be late for
bare.onLate(orders, () => {})

const sides = { left: orders, right: payments, withinMs: 1, graceMs: 0 }
const paid = group('paid', {
  streamJoins: { inner: sides, left: { ...sides, type: 'left' }, outer: { ...sides, type: 'outer' } },
})
  .onJoin('inner', (ctx, ...pair) => {
    expectTypeOf(ctx.key).toEqualTypeOf<bigint>()
    expectTypeOf(pair).toEqualTypeOf<[Order, Payment]>()
  })
  .onJoin('left', (_, ...pair) => expectTypeOf(pair).toEqualTypeOf<[Order, Payment | undefined]>())
  .onJoin('outer', (_, ...pair) => expectTypeOf(pair).toEqualTypeOf<[Order | undefined, Payment | undefined]>())
  .onLate([orders, payments], (_, late) => expectTypeOf(late).toEqualTypeOf<Order | Payment>())
// @ts-expect-error: its keys are bigints
paid.on(named, () => {})
// @ts-expect-error: a join needs graceMs
group('g', { streamJoins: { j: { left: orders, right: payments, withinMs: 1 } } })
// @ts-expect-error: a misspelt option
group('g', { streamJoins: { j: { ...sides, kind: 'left' } } })
// @ts-expect-error: the two sides have different keys
group('g', { streamJoins: { j: { ...sides, right: named } } })
