import { codec, group, stream } from 'millrace'

export type OrderEvent = { type: 'placed'; cents: number } | { type: 'paid' }
export type Order = { cents: number; state: 'open' | 'paid' | 'cancelled' }

// Short, so that you can watch. Days work the same way.
const REMIND_AFTER_MS = 1000
const CANCEL_AFTER_MS = 1500
const FORGET_AFTER_MS = 1500
const REMINDERS = 2

export const orderEvents = stream('order-events', codec.json<OrderEvent>())
export const notices = stream('order-notices', codec.string)

/** Reminds customers of unpaid orders, cancels those that stay unpaid, and forgets an order soon after it has ended. */
export const orders = group('orders', {
  table: codec.json<Order>(),
  ttlMs: FORGET_AFTER_MS,
  timers: { remind: codec.json<number>(), cancel: {} },
  outputs: [notices],
})
  .on(orderEvents, (ctx, event) => {
    const order = ctx.value()
    if (event.type === 'placed') {
      ctx.setValue({ cents: event.cents, state: 'open' }, { ttlMs: Number.POSITIVE_INFINITY })
      ctx.setTimer('remind', ctx.now + REMIND_AFTER_MS, 1)
    } else if (order?.state === 'open') {
      ctx.setValue({ ...order, state: 'paid' })
      ctx.cancelTimer('remind')
      ctx.cancelTimer('cancel')
      ctx.emit(notices, ctx.key, 'paid')
    }
  })
  .onTimer('remind', (ctx, count) => {
    ctx.emit(notices, ctx.key, `reminder ${count} of ${REMINDERS}`)
    if (count < REMINDERS) ctx.setTimer('remind', ctx.now + REMIND_AFTER_MS, count + 1)
    else ctx.setTimer('cancel', ctx.now + CANCEL_AFTER_MS)
  })
  .onTimer('cancel', (ctx) => {
    const order = ctx.value()
    if (order) ctx.setValue({ ...order, state: 'cancelled' })
    ctx.emit(notices, ctx.key, 'cancelled')
  })
