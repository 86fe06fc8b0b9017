import { createTester } from 'millrace/testing'
import { expect, test } from 'vitest'
import { scenarios } from './scenarios.ts'

const SEEDS = Number(process.env.MILLRACE_WINDOW_SEEDS ?? 16)

function memoryRig(partitions: number) {
  let tester
  return {
    name: (base) => base,
    start: async (groups) => {
      tester = await createTester(groups, { partitions })
    },
    send: (records) => tester.sendAll(records),
    restart: () => tester.restart(),
    entries: (table) => tester.entries(table),
    stop: () => {},
    read: (topic) => tester.read(topic),
    close: () => tester?.stop(),
  }
}

test.each(scenarios)('$what match the model, with late and shuffled records and restarts', async ({ kind, check }) => {
  const total = { late: 0, reported: 0 }
  for (let seed = 1; seed <= SEEDS; seed++) {
    const rig = memoryRig(seed % 3 === 0 ? 2 : 1)
    const { late, reported } = await check(rig, kind, seed).finally(rig.close)
    total.late += late
    total.reported += reported
  }
  expect(Math.min(total.late, total.reported)).toBeGreaterThan(5 * SEEDS)
})
