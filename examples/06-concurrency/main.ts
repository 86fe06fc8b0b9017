// npm run build && node --import tsx examples/06-concurrency/main.ts
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createApp } from 'millrace'
import { startBank } from './bank.ts'
import { billingThrough, orders } from './billing.ts'

const bank = await startBank()
const billing = billingThrough(bank.url)
const dataDir = await mkdtemp(join(tmpdir(), 'millrace-concurrency-'))
const app = createApp({ dataDir, logger: 'error' })
const emitter = app.emitter(orders)
const totals = app.view(billing.table)
app.processor(billing)
app.on('recordError', ({ error, action }) => console.log(`${error.code} at offset ${error.place.offset}: ${action}`))

try {
  await app.start()
  await Promise.all(Array.from({ length: 300 }, (_, order) => emitter.emit(`customer-${order % 100}`, 250)))
  await app.drain()

  let booked = 0
  for await (const { value } of totals.range()) booked += value
  const charged = [...bank.charges.values()].reduce((sum, cents) => sum + cents, 0)
  console.log(`The bank had ${bank.calls.all} calls, up to ${bank.calls.mostAtOnce} at once.`)
  console.log(`It made ${bank.charges.size} charges of ${charged} cents in all, and the table holds ${booked}.`)
} finally {
  await app.stop()
  bank.close()
  await rm(dataDir, { recursive: true })
}
