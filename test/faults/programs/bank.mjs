import { codec, group, stream, table } from 'millrace'

export const orders = stream('orders', codec.json())
export const receipts = stream('receipts', codec.json())
// Small segments, so that compaction runs under the restores.
export const accounts = table('accounts', codec.json(), { settings: { 'segment.bytes': 4 << 20 } })

export const accountName = (number) => `account-${number}`

function book(ctx, account, id, outcome, change) {
  const next = { balance: account.balance + change, steps: account.steps + 1, last: id }
  if (outcome === 'closed') ctx.delete()
  else ctx.setValue(next)
  ctx.emit(receipts, ctx.key, { id, outcome, change, balance: next.balance, steps: next.steps })
}

const accountOf = (ctx) => ctx.value() ?? { balance: 0, steps: 0 }

export function bank({ guarantee, onOrder }) {
  return group('bank', { table: accounts, loop: codec.json(), outputs: [receipts], standbys: 1, guarantee })
    .on(orders, (ctx, { id, kind, amount, to }) => {
      const account = accountOf(ctx)
      onOrder(ctx.partition, id)
      if (kind === 'deposit') book(ctx, account, id, 'deposited', amount)
      else if (kind === 'close') book(ctx, account, id, 'closed', -account.balance)
      else if (amount > account.balance) book(ctx, account, id, 'refused', 0)
      else {
        book(ctx, account, id, 'debited', -amount)
        ctx.loopback(to, { id, amount })
      }
    })
    .onLoop((ctx, { id, amount }) => book(ctx, accountOf(ctx), id, 'credited', amount))
}
