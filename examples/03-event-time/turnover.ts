import { codec, group, stream, table } from 'millrace'

export interface Sale {
  /** ISO 8601. */
  readonly soldAt: string
  readonly cents: number
}

const timestamp = (sale: Sale): Date => new Date(sale.soldAt)

// All keyed by currency.
export const shopSales = stream('shop-sales', codec.json<Sale>(), { timestamp })
export const webSales = stream('web-sales', codec.json<Sale>(), { timestamp })
export const euroRates = table('euro-rates', codec.json<number>())
export const statement = stream('statement', codec.string)

/** Adds up the sales of both channels in the order in which they happened, each at the rate of its moment. */
export const turnover = group('turnover', {
  table: codec.json<number>(),
  joins: [euroRates],
  outputs: [statement],
  time: { maxWaitMs: 1000, orderJoins: true },
  onError: 'dead-letter',
}).on([shopSales, webSales], (ctx, sale) => {
  const rate = ctx.join(euroRates)
  if (rate === undefined) throw new Error(`${ctx.key} had no rate at ${sale.soldAt}`)
  const total = (ctx.value() ?? 0) + Math.round(sale.cents * rate)
  ctx.setValue(total)

  const time = new Date(ctx.timestamp).toISOString().slice(11, 16)
  const lateness = ctx.timestamp < ctx.streamTime ? ` (${(ctx.streamTime - ctx.timestamp) / 60_000} min late)` : ''
  ctx.emit(statement, ctx.key, `${time} ${ctx.topic}: ${sale.cents} at ${rate}, total ${total}${lateness}`)
})
