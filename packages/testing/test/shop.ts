import { codec, group, stream, table } from 'millrace'

export const orders = stream('orders', codec.json())
export const receipts = stream('receipts', codec.json())
export const customers = table('customers', codec.string)
export const rates = table('rates', codec.json())

/** Sums each customer's orders, and fails on a negative one after it has written. */
export const spending = (options = {}) =>
  group('spend', { table: codec.json(), outputs: [receipts], ...options }).on(orders, (ctx, cents) => {
    const total = (ctx.value() ?? 0) + cents
    ctx.setValue(total)
    ctx.emit(receipts, ctx.key, total, { headers: ctx.headers })
    if (cents < 0) throw new RangeError('no refunds')
  })

export const valuesOf = (records) => records.map(({ value }) => value)
export const pairsOf = (records) => records.map(({ key, value }) => [key, value])
