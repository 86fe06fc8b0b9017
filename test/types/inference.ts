// Checked by `npm run typecheck` and never run. Each @ts-expect-error is a mistake that must not compile.
import { type ContextOf, codec, createApp, group, stream, type Table, table } from 'millrace'
import { serve } from 'millrace/http'
import { expectTypeOf } from 'vitest'
import { z } from 'zod'

interface Order {
  id: string
  cents: number
  note?: string
  parts: Order[]
}

const orders = stream('orders', codec.json<Order>())
const refunds = stream('refunds', codec.json<Order>())
const receipts = stream('receipts', codec.string)
const undeclared = stream('undeclared', codec.string)
const customers = table('customers', codec.json(z.object({ city: z.string() })))
const rates = table('rates', codec.json<number>(), { key: codec.long })

const base = group('spend', {
  table: codec.int64,
  loop: codec.json<{ cents: number }>(),
  joins: [customers],
  lookups: [rates],
  outputs: [receipts, rates],
})

function onOrder(ctx: ContextOf<typeof base>, order: Order): void {
  expectTypeOf(ctx.key).toEqualTypeOf<string>()
  expectTypeOf(ctx.value()).toEqualTypeOf<bigint | undefined>()
  expectTypeOf(ctx.join(customers)).toEqualTypeOf<{ city: string } | undefined>()
  expectTypeOf(ctx.lookup(rates, 1n)).toEqualTypeOf<number | undefined>()
  ctx.emit(receipts, ctx.key, order.id, { headers: ctx.headers })
  ctx.emit(rates, 1n, null)
  ctx.loopback('other', { cents: 1 })
  const { setValue } = ctx
  // @ts-expect-error: a method needs its context
  setValue(1n)
  // @ts-expect-error: not among the outputs
  ctx.emit(undeclared, 'k', 'v')
  // @ts-expect-error: the wrong value for this output
  ctx.emit(receipts, 'k', 5)
  // @ts-expect-error: only a table takes null
  ctx.emit(receipts, 'k', null)
  // @ts-expect-error: the wrong key for this table
  ctx.lookup(rates, 'k')
  // @ts-expect-error: a join is not a lookup
  ctx.lookup(customers, 'k')
  // @ts-expect-error: the wrong value for the table
  ctx.setValue(1)
  // @ts-expect-error: the wrong value for the loop
  ctx.loopback('k', { euros: 1 })
}

const spend = base.on([orders, refunds], onOrder).onLoop((_, loop) => expectTypeOf(loop.cents).toEqualTypeOf<number>())
expectTypeOf(spend.table).toEqualTypeOf<Table<bigint, string, 'spend-table'>>()

const bare = group('bare').on(stream('maybe', codec.nullable(codec.string), { key: codec.long }), (ctx, value) => {
  expectTypeOf(value).toEqualTypeOf<string | null>()
  expectTypeOf(ctx.key).toEqualTypeOf<bigint>()
  // @ts-expect-error: no table
  ctx.value()
  // @ts-expect-error: no table
  ctx.delete()
  // @ts-expect-error: no loop
  ctx.loopback(1n, 1)
  // @ts-expect-error: no outputs
  ctx.emit(receipts, 'k', 'v')
})
// @ts-expect-error: its keys are bigints
bare.on(orders, () => {})
// @ts-expect-error: no loop
bare.onLoop(() => {})
// @ts-expect-error: a misspelt option
group('typo', { table: codec.string, output: [receipts] })

const ofDefinition = group('rates', { table: rates, onError: 'dead-letter' })
expectTypeOf(ofDefinition.table).toEqualTypeOf<typeof rates>()
expectTypeOf<ContextOf<typeof ofDefinition>['key']>().toEqualTypeOf<bigint>()

// @ts-expect-error: JSON cannot hold a Date
codec.json<{ at: Date }>()
// @ts-expect-error: nor a bigint, however deep
codec.json<{ rows: { id: bigint }[] }>()
// @ts-expect-error: nor a Map
codec.json<Map<string, number>>()
codec.json<Record<string, unknown>>()
codec.json()

const app = createApp()
app.processor(spend)
app.processor(bare)
app.emitter(ofDefinition.deadLetters)
serve(app, { views: [app.view(spend.table), app.view(rates)] })
expectTypeOf(app.view(rates).get(1n)).toEqualTypeOf<Promise<number | undefined>>()
// @ts-expect-error: the wrong value
app.emitter(orders).emit('k', { id: 1 })
// @ts-expect-error: a stream has no view
app.view(orders)
// @ts-expect-error: this group has no table
app.view(bare.table)
