import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { openLedger } from './ledger.ts'
import { openLog } from './support.ts'

const [role, folder, journalBytes] = process.argv.slice(2)
const report = (value) => process.stdout.write(`${JSON.stringify(value)}\n`)

const roles = {
  async write() {
    const { log } = await openLog(folder, { journalBytes: Number(journalBytes), cleanEveryMs: 3 })
    const ledger = await openLedger(log)
    for (let number = (await ledger.steps()) + 1; ; number++) {
      await ledger.step(number, (number * 7919) % 3000)
      report(number)
    }
  },

  async fill() {
    writeFileSync(join(folder, 'ballast'), Buffer.alloc(2_000_000))
    const { log } = await openLog(join(folder, 'log'), { journalBytes: Number(journalBytes) })
    const ledger = await openLedger(log)
    let written = 0
    let failure
    while (!failure)
      await ledger.step(written + 1, 9000).then(
        () => written++,
        (error) => (failure = error),
      )
    const readable = await ledger.read()
    await log.close()
    rmSync(join(folder, 'ballast'))
    const reopened = await openLedger((await openLog(join(folder, 'log'))).log)
    await reopened.step((await reopened.steps()) + 1, 10)
    report({ code: failure.code, written, readable, after: await reopened.read() })
  },
}

await roles[role]()
