import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'

async function linesOf(example) {
  const cwd = fileURLToPath(new URL('../..', import.meta.url))
  const args = ['--import', 'tsx', `examples/${example}/main.ts`]
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, timeout: 100_000 })
  return stdout.split('\n').map((line) => line.trim())
}

test('the migration example reads old accounts in the new shape, and its first release refuses new ones', async () => {
  const lines = await linesOf('07-migration')
  expect(lines.filter((line) => line.startsWith('account'))).toEqual([
    'account-1: {"cents":500}',
    'account-2: {"cents":700}',
    'account-1: {"balances":{"EUR":500,"USD":250}}',
    'account-2: {"balances":{"EUR":700}}',
  ])
  expect(lines.at(-2)).toMatch(/^STATE_TOO_NEW: The value of key "account-1" in table accounts/)
})

test('the visitors example pays each account its interest once, across a restart', async () => {
  const lines = await linesOf('08-visitors')
  expect(lines).toContain('Paid 2% to 10000 accounts')
  expect(lines.flatMap((line) => line.match(/hold (\d+)/)?.[1] ?? [])).toEqual(['100000000', '102000000', '103020000'])
  expect(lines.filter((line) => /^Partition \d: \d+ accounts, done$/.test(line))).toHaveLength(2)
})
