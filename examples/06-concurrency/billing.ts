import { codec, group, stream } from 'millrace'

/** Cents, keyed by customer. */
export const orders = stream('orders', codec.json<number>(), { partitions: 1 })

/** Charges up to 50 customers at once, and each customer's orders one after another. */
export const billingThrough = (bankUrl: string) =>
  group('billing', {
    table: codec.json<number>(),
    concurrency: 50,
    timeoutMs: 2000,
    retry: { attempts: 5 },
  }).on(orders, async (ctx, cents) => {
    const response = await fetch(bankUrl, {
      method: 'POST',
      // The same on a retry and after a crash, so the bank can tell a repeat from a new charge.
      headers: { 'idempotency-key': ctx.id },
      body: String(cents),
      signal: ctx.signal,
    })
    if (!response.ok) throw new Error(`the bank answered ${response.status}`)
    ctx.setValue((ctx.value() ?? 0) + cents)
  })
