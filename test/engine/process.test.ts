import { spawnSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { tempFolder } from '../support/temp.ts'

/** Runs a program on the build, in a process of its own. */
function run(program: string) {
  const cwd = fileURLToPath(new URL('../..', import.meta.url))
  const env = { ...process.env, DATA_DIR: tempFolder() }
  return spawnSync(process.execPath, ['--input-type=module', '--eval', program], {
    cwd,
    env,
    encoding: 'utf8',
    timeout: 100_000,
  })
}

const FAILING_APP = `
  import { codec, createApp, group, stream } from 'millrace'
  const input = stream('in', codec.string)
  const app = createApp({ dataDir: process.env.DATA_DIR })
  const emitter = app.emitter(input)
  app.processor(group('g').on(input, () => { throw new Error('no good') }))
  await app.start()
  await emitter.emit('k', 'v')
`

test('a fatal error that the program never asks about is logged, and the exit code is 1', () => {
  const { status, stderr } = run(FAILING_APP)
  expect(JSON.parse(stderr.trim().split('\n').at(-1))).toMatchObject({
    code: 'HANDLER_FAILED',
    key: 'k',
    err: { message: 'no good' },
  })
  expect(status).toBe(1)
})

test('a fatal error that the program handles leaves the exit code to it', () => {
  expect(run(`${FAILING_APP}; await app.done.catch((error) => console.log(error.code))`)).toMatchObject({
    status: 0,
    stdout: 'HANDLER_FAILED\n',
  })
})

test('importing millrace loads no dependency', () => {
  const { stdout } = run(`
    import { createRequire } from 'node:module'
    await import('millrace')
    console.log(JSON.stringify(Object.keys(createRequire(process.cwd() + '/').cache)))
  `)
  expect(JSON.parse(stdout)).toEqual([])
})

test('nothing but the entry points can be imported', () => {
  expect(run(`await import('millrace/dist/core/index.js')`).stderr).toContain('ERR_PACKAGE_PATH_NOT_EXPORTED')
})
