import { codec, group, stream } from 'millrace'

export const deposits = stream('deposits', codec.json<number>())
export const interestPaid = stream('interest-paid', codec.json<number>())

/** Balances in cents. No record says that it is time for interest, so a visitor pays it to every account. */
export const savings = group('savings', {
  table: codec.json<number>(),
  outputs: [interestPaid],
  visitors: { interest: codec.json<{ percent: number }>() },
})
  .on(deposits, (ctx, cents) => ctx.setValue((ctx.value() ?? 0) + cents))
  .onVisit('interest', (ctx, { percent }) => {
    const balance = ctx.value() ?? 0
    const interest = Math.floor((balance * percent) / 100)
    ctx.setValue(balance + interest)
    ctx.emit(interestPaid, ctx.key, interest)
  })
