// npm run build && node --import tsx examples/07-migration/main.ts
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createApp, MillraceError, type Table } from 'millrace'
import { accounts, bank, deposits, firstAccounts, firstBank } from './accounts.ts'

type Deposit = [account: string, cents: number, currency: string]

const dataDir = mkdtempSync(join(tmpdir(), 'millrace-migration-'))

/** Runs one release on the same log and stores as the one before, and prints the table as it sees it. */
async function release(definition: typeof bank | typeof firstBank, table: Table, made: Deposit[]): Promise<void> {
  const app = createApp({ dataDir, logger: 'warn' })
  const emitter = app.emitter(deposits)
  const view = app.view(table)
  app.processor(definition)
  await app.start()
  try {
    for (const [account, cents, currency] of made) await emitter.emit(account, { cents, currency })
    await app.drain()
    for await (const { key, value } of view.range()) console.log(`  ${key}: ${JSON.stringify(value)}`)
  } finally {
    await app.stop()
  }
}

try {
  console.log('The first release:')
  await release(firstBank, firstAccounts, [
    ['account-1', 500, 'EUR'],
    ['account-2', 700, 'EUR'],
  ])

  console.log('The second release. Only account-1 is written again; account-2 is migrated as it is read:')
  await release(bank, accounts, [['account-1', 250, 'USD']])

  console.log('The first release again:')
  await release(firstBank, firstAccounts, []).catch((error) => {
    if (!(error instanceof MillraceError && error.code === 'STATE_TOO_NEW')) throw error
    console.log(`  ${error.code}: ${error.message}`)
  })
} finally {
  rmSync(dataDir, { recursive: true, force: true })
}
