import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { patched } from './build.ts'
import { sabotages } from './sabotage.ts'

const patches = Object.values(sabotages).flatMap((sabotage) => sabotage.patches)

test.each(patches)('the patch of $file still applies to the build', (patch) => {
  const code = readFileSync(new URL(`../../dist/${patch.file}`, import.meta.url), 'utf8')
  expect(patched(code, patch)).not.toBe(code)
})

test.each(['', 'commit commit'])('a patch that does not match exactly once is an error: "%s"', (code) => {
  expect(() => patched(code, { file: 'a.js', find: /commit/, replacement: '' })).toThrow('no longer applies')
})
