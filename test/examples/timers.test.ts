import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'

test('the timers example reminds, cancels and forgets, each once, across a lost store', async () => {
  const cwd = fileURLToPath(new URL('../..', import.meta.url))
  const args = ['--import', 'tsx', 'examples/04-timers/main.ts']
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, timeout: 100_000 })
  const about = (key) => stdout.split('\n').filter((line) => line.startsWith(key))
  expect(about('order-1:')).toEqual(['order-1: paid'])
  expect(about('order-2:')).toEqual(['order-2: reminder 1 of 2', 'order-2: reminder 2 of 2', 'order-2: cancelled'])
  expect(stdout).toMatch(/order-1 has expired[\s\S]*order-2 has expired/)
})
