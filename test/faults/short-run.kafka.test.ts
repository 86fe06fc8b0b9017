import { expect, test } from 'vitest'
import { haveDeltaRs } from '../support/delta-rs.ts'
import { canRunLocalKafka } from '../support/kafka/java.ts'
import { haveS3 } from '../support/s3.ts'
import { faults } from './faults.ts'
import { runFaults } from './run.ts'

const canRun = canRunLocalKafka('the fault run') && haveDeltaRs() && haveS3()

test.runIf(canRun)('the bank stays exact through a short run of faults', { timeout: 480_000 }, async () => {
  const outcome = await runFaults({
    seed: 18,
    minutes: 0,
    faults: 8,
    records: 10_000,
    rate: 500,
    kinds: Object.keys(faults),
    guarantee: 'exactly-once',
    transactionVersion: 2,
  })
  const evidence = `See ${outcome.folder}`
  expect(outcome.failures, evidence).toEqual([])
  expect(outcome.verdict?.violations, evidence).toEqual([])
  expect(outcome.faults.total).toBeGreaterThanOrEqual(8)
  for (const count of ['compactions', 'checkpoints']) expect(outcome.upkeep[count]).toBeGreaterThan(0)
  for (const sink of ['append-disk', 'append-s3', 'append-parted-disk']) {
    expect(outcome.verdict?.counts[`dead letters of ${sink}`]).toBeGreaterThan(0)
  }
  for (const kind of ['debited', 'refused', 'credited', 'closed']) {
    expect(outcome.verdict?.counts[`receipts ${kind}`]).toBeGreaterThan(0)
  }
})
