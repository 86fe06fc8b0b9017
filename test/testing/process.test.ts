import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'

const node = (...args) => promisify(execFile)(process.execPath, args, { timeout: 60_000 })

test('under node:test, testers that nobody stops let the process end', async () => {
  const { stdout } = await node('--test-reporter=tap', 'test/testing/node-runner.mjs')
  expect(stdout).toMatch(/# pass 3\n# fail 0/)
})

test('a test loads no Kafka, LevelDB or Delta code, and no native module', async () => {
  const hook = `import { writeSync } from 'node:fs'
    export const load = (url, context, next) => (writeSync(1, url + '\\n'), next(url, context))`
  const program = `
    import { register } from 'node:module'
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)})
    const { codec, group, stream } = await import('millrace')
    const { createTester } = await import('millrace/testing')
    const input = stream('input', codec.string)
    const tester = await createTester(group('g', { table: codec.string }).on(input, (ctx, text) => ctx.setValue(text)))
    await tester.send(input, 'a', 'b')`
  const loaded = (await node('--input-type=module', '-e', program)).stdout.split('\n')
  expect(loaded.filter((url) => url.endsWith('dist/testing/index.js'))).toHaveLength(1)
  expect(loaded.filter((url) => /node_modules|dist\/(kafka|level|delta|sink|embedded\/disk)\//.test(url))).toEqual([])
})
