// npm run build && node --import tsx examples/04-timers/main.ts
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { createApp, group } from 'millrace'
import { notices, orderEvents, orders } from './orders.ts'

const dataDir = mkdtempSync(join(tmpdir(), 'millrace-timers-'))

async function start() {
  const app = createApp({ dataDir, logger: 'warn' })
  const emitter = app.emitter(orderEvents)
  const view = app.view(orders.table)
  app.processor(orders)
  app.processor(group('printer').on(notices, (ctx, notice) => console.log(`${ctx.key}: ${notice}`)))
  await app.start()
  return { app, emitter, view }
}

try {
  const first = await start()
  await Promise.all([
    first.emitter.emit('order-1', { type: 'placed', cents: 1200 }),
    first.emitter.emit('order-1', { type: 'paid' }),
    first.emitter.emit('order-2', { type: 'placed', cents: 4500 }),
  ])
  await first.app.drain()
  await first.app.stop()

  console.log('Stopped with timers pending. Deleting the local stores, and starting again.')
  rmSync(join(dataDir, 'stores'), { recursive: true })
  const { app, view } = await start()
  for (const key of ['order-1', 'order-2']) {
    while (await view.get(key)) await delay(50)
    console.log(`${key} has expired from the table`)
  }
  await app.drain()
  await app.stop()
} finally {
  rmSync(dataDir, { recursive: true, force: true })
}
