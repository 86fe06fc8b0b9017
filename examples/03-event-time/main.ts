// npm run build && node --import tsx examples/03-event-time/main.ts
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type App, createApp, group } from 'millrace'
import { euroRates, shopSales, statement, turnover, webSales } from './turnover.ts'

const dataDir = await mkdtemp(join(tmpdir(), 'millrace-event-time-'))
const newApp = (): App => createApp({ dataDir, logger: 'error' })
const at = (time: string): string => `2024-03-01T${time}:00Z`

async function write(rates: Record<string, number>, shop: Record<string, number>, web: Record<string, number>) {
  const app = newApp()
  const [toRates, toShop, toWeb] = [app.emitter(euroRates), app.emitter(shopSales), app.emitter(webSales)]
  await app.start()
  for (const [time, rate] of Object.entries(rates)) await toRates.emit('GBP', rate, { timestamp: new Date(at(time)) })
  for (const [time, cents] of Object.entries(shop)) await toShop.emit('GBP', { soldAt: at(time), cents })
  for (const [time, cents] of Object.entries(web)) await toWeb.emit('GBP', { soldAt: at(time), cents })
  await app.stop()
}

async function catchUp(): Promise<void> {
  const app = newApp()
  app.processor(turnover)
  app.processor(group('printer').on(statement, (_ctx, line) => console.log(line)))
  app.on('recordError', ({ error }) => console.log(`A dead letter: ${error.code}`))
  await app.start()
  await app.drain()
  await app.stop()
}

try {
  // Written one topic after another, and handled in order of time.
  await write({ '09:00': 1.1, '11:00': 1.2 }, { '09:30': 1000, '12:00': 3000 }, { '10:00': 2000, '11:30': 500 })
  await catchUp()

  console.log('After a restart:')
  await write({}, { '25:61': 700 }, { '11:45': 100 })
  await catchUp()
} finally {
  await rm(dataDir, { recursive: true })
}
