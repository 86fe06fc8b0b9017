// npm run build && node --import tsx examples/08-visitors/main.ts
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createApp } from 'millrace'
import { deposits, savings } from './savings.ts'

const ACCOUNTS = 10_000
const dataDir = mkdtempSync(join(tmpdir(), 'millrace-visitors-'))

async function start() {
  const app = createApp({ dataDir, partitions: 2, logger: 'warn' })
  const emitter = app.emitter(deposits)
  const balances = app.view(savings.table)
  const visits = app.view(savings.visits)
  app.processor(savings)
  await app.start()
  const printTotal = async () => {
    await app.drain()
    let total = 0
    for await (const { value } of balances.range()) total += value
    console.log(`The accounts hold ${total} cents`)
  }
  return { app, emitter, visits, printTotal }
}

try {
  const first = await start()
  await Promise.all(Array.from({ length: ACCOUNTS }, (_, number) => first.emitter.emit(`account-${number}`, 10_000)))
  await first.printTotal()

  const { done } = await first.app.visit(savings, 'interest', { percent: 2 })
  console.log(`Paid 2% to ${(await done).keys} accounts`)
  await first.printTotal()

  const { id } = await first.app.visit(savings, 'interest', { percent: 1 })
  await first.app.stop()
  console.log('Stopped during a visit that pays 1%. Starting again.')

  const second = await start()
  await second.printTotal()
  for await (const { value } of second.visits.range({ prefix: id })) {
    console.log(`Partition ${value.partition}: ${value.keys} accounts, ${value.done ? 'done' : 'under way'}`)
  }
  await second.app.stop()
} finally {
  rmSync(dataDir, { recursive: true, force: true })
}
