import { codec, group, stream } from 'millrace'
import { traced, tracer } from './traced.ts'

export interface Order {
  id: string
  cents: number
}

/** Both are keyed by customer. */
export const orders = stream('orders', codec.json<Order>())
export const payments = stream('payments', codec.json<Order>())

/** Stands for a call to another service, which an instrumented client would trace in the same way. */
function charge(order: Order): Promise<void> {
  return tracer.startActiveSpan('charge card', async (span) => {
    span.end()
    if (order.cents <= 0) throw new Error(`order ${order.id} has nothing to charge`)
  })
}

export const billing = group('billing', { outputs: [payments], onError: 'dead-letter', wrap: traced }).on(
  orders,
  async (ctx, order) => {
    await charge(order)
    ctx.emit(payments, ctx.key, order)
  },
)

export const ledger = group('ledger', { table: codec.json<number>(), wrap: traced }).on(payments, (ctx, { cents }) => {
  ctx.setValue((ctx.value() ?? 0) + cents)
})
