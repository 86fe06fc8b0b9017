import { codec, group, stream, table } from 'millrace'

export const deposits = stream('deposits', codec.json<{ cents: number; currency: string }>())

/** The first release knew one currency, and did not think of versions. */
interface EuroAccount {
  cents: number
}

export const firstAccounts = table('accounts', codec.json<EuroAccount>())

export const firstBank = group('bank', { table: firstAccounts }).on(deposits, (ctx, { cents }) => {
  ctx.setValue({ cents: (ctx.value()?.cents ?? 0) + cents })
})

/** The second release has a balance for each currency. */
interface Account {
  balances: Record<string, number>
}

export const accounts = table('accounts', codec.json<Account>(), {
  version: 2,
  migrate: (old: EuroAccount) => ({ balances: { EUR: old.cents } }),
})

export const bank = group('bank', { table: accounts }).on(deposits, (ctx, { cents, currency }) => {
  const balances = ctx.value()?.balances ?? {}
  ctx.setValue({ balances: { ...balances, [currency]: (balances[currency] ?? 0) + cents } })
})
