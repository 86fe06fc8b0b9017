import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'

async function outputOf(example: string) {
  const cwd = fileURLToPath(new URL('../..', import.meta.url))
  const args = ['--import', 'tsx', `examples/${example}/main.ts`]
  return (await promisify(execFile)(process.execPath, args, { cwd, timeout: 100_000 })).stdout
}

test('the event-time example merges its inputs and rates by time, and keeps stream time over a restart', async () => {
  expect((await outputOf('03-event-time')).trim().split('\n')).toEqual([
    '09:30 shop-sales: 1000 at 1.1, total 1100',
    '10:00 web-sales: 2000 at 1.1, total 3300',
    '11:30 web-sales: 500 at 1.2, total 3900',
    '12:00 shop-sales: 3000 at 1.2, total 7500',
    'After a restart:',
    'A dead letter: BAD_TIMESTAMP',
    '11:45 web-sales: 100 at 1.2, total 7620 (15 min late)',
  ])
})

test('the concurrency example overlaps its calls, and charges once for a call that it had to repeat', async () => {
  const output = await outputOf('06-concurrency')
  const [calls, atOnce] = /(\d+) calls, up to (\d+) at once/.exec(output).slice(1).map(Number)
  expect(output).toMatch(/TIMED_OUT at offset \d+: retry/)
  expect(calls).toBeGreaterThan(300)
  expect(atOnce).toBeGreaterThan(1)
  expect(output).toContain('300 charges of 75000 cents in all, and the table holds 75000')
})
