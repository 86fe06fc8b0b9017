import type { Log } from '@millrace/core'
import { onTestFinished } from 'vitest'
import { groupContract, transactionContract } from './log-groups.contract.ts'
import { producerContract, readerContract, topicsContract } from './log-records.contract.ts'

/** What the Log interface promises, as tests. Every implementation runs all of them. */
export function logContract(create: () => Log) {
  async function connect() {
    const log = create()
    onTestFinished(() => log.close())
    await log.connect()
    return log
  }
  for (const contract of [topicsContract, producerContract, readerContract, groupContract, transactionContract]) {
    contract(connect)
  }
}
