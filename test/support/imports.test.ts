import { spawnSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { root, tsc } from './entry-points.ts'

const NO_SUCH_IMPORT = /error TS(2305|2307|2459|2460|2614|2724)/

// Tests are not type-checked, and vitest gives `undefined` for a missing export, which can switch a test's fault off.
test('everything that tests and benchmarks import exists', () => {
  const flags = ['--project', 'test/support/tsconfig.imports.json', '--pretty', 'false', '--listFiles']
  const { stdout } = spawnSync(tsc, flags, { cwd: root, encoding: 'utf8' })
  expect(stdout).toContain('test/sink/support.ts')
  expect(stdout.split('\n').filter((line) => NO_SUCH_IMPORT.test(line))).toEqual([])
})
