import { spawnSync } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { blocksOf, files, textOf } from '../docs/pages.ts'
import { condaProgram } from '../support/conda.ts'
import { root, tsc } from '../support/entry-points.ts'
import { prerequisite } from '../support/prerequisite.ts'

const OLDEST = '20.19'
const NEWEST_LTS = '26'

const scratch = mkdtempSync(join(tmpdir(), 'millrace-install-'))
const repository = join(scratch, 'repository')
const { version, devDependencies } = JSON.parse(textOf('package.json'))
const sources = { tarball: join(scratch, `millrace-${version}.tgz`), git: `git+${pathToFileURL(repository)}` }

/** As in a user's shell: without what `npm run` adds, which would lead back to the checkout. */
function shellWith(node: string) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local)/.test(name))
  const paths = process.env.PATH.split(delimiter).filter((path) => !path.includes('node_modules'))
  const quiet = { npm_config_audit: 'false', npm_config_fund: 'false', npm_config_update_notifier: 'false' }
  const env = { ...Object.fromEntries(inherited), ...quiet, PATH: [dirname(node), ...paths].join(delimiter) }
  return (cwd: string, command: string, ...args: string[]) => {
    const { status, stdout, stderr, error } = spawnSync(command, args, { cwd, env, encoding: 'utf8', timeout: 600_000 })
    expect(status, `${command} ${args.join(' ')}\n${error ?? ''}${stdout}${stderr}`).toBe(0)
    return stdout
  }
}

// A repository of the working tree, so that changes are tested before they are committed.
beforeAll(() => {
  const run = shellWith(process.execPath)
  for (const path of files) cpSync(join(root, path), join(repository, path))
  run(repository, 'git', 'init', '--quiet')
  run(repository, 'git', 'add', '.')
  run(repository, 'git', '-c', 'user.name=test', '-c', 'user.email=test@localhost', 'commit', '--quiet', '-m', 'All')
  run(repository, 'npm', 'pack', '--pack-destination', scratch)
})

afterAll(() => rmSync(scratch, { recursive: true, force: true }))

test('the lock file names no registry', () => {
  const { packages } = JSON.parse(textOf('package-lock.json'))
  expect(Object.values(packages).filter(({ resolved, link }) => resolved && !link)).toEqual([])
})

for (const release of [OLDEST, NEWEST_LTS]) {
  const node = condaProgram(`nodejs=${release}`, 'node')
  const isThere = prerequisite(node !== undefined, `the install on Node ${release}`, 'install micromamba')

  describe.skipIf(!isThere).each(Object.entries(sources))(`from %s, on Node ${release}`, (form, source) => {
    const project = join(scratch, `${form}-${release}`)
    const run = (command, ...args) => shellWith(node)(project, command, ...args)

    beforeAll(() => {
      mkdirSync(project)
      expect(run('node', '--version').startsWith(`v${release}.`)).toBe(true)
      writeFileSync(join(project, 'package.json'), '{}')
      run('npm', 'install', source, `@types/node@${devDependencies['@types/node']}`)

      const [{ code }] = blocksOf('README.md')
      writeFileSync(join(project, 'readme.mts'), code.replace(/port: \d+/, 'port: 0'))
      for (const name of ['use.mts', 'use.cts'])
        cpSync(new URL('consumer/use.ts', import.meta.url), join(project, name))
      const compilerOptions = { strict: true, target: 'es2023', module: 'nodenext', types: ['node'] }
      writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }))
      run(tsc)
    })

    test('the package holds the build and the licence, and nothing else of the project', () => {
      const held = readdirSync(join(project, 'node_modules/millrace'), { recursive: true, encoding: 'utf8' })
      const outsideBuild = held.filter((path) => !/^(dist|node_modules)\b/.test(path))
      expect(outsideBuild.sort()).toEqual(['LICENSE', 'README.md', 'package.json'])
      expect(held.filter((path) => /^dist.*\.(test\.js|py|java|go)$/.test(path))).toEqual([])
    })

    test("the README's first program runs, and the command reads what it wrote", () => {
      expect(run('node', 'readme.mjs')).toBe('{ cents: 250 }\n')
      const millrace = (...args) => run('npx', '--no', '--', 'millrace', ...args)
      expect(millrace('--version')).toBe(`${version}\n`)
      expect(millrace('table', 'get', 'balances-table', 'account-1')).toContain('"cents":250')
      expect(millrace('delta', 'scan', 'lake/balances', '--format', 'csv')).toContain('account-1,250')
    })

    test.each([
      ['use.mjs', 'import {'],
      ['use.cjs', 'require("millrace")'],
    ])('every entry point and the dashboard work from %s', (program, loading) => {
      expect(readFileSync(join(project, program), 'utf8')).toContain(loading)
      expect(JSON.parse(run('node', program, `of-${program}`))).toEqual({
        tested: { cents: 1 },
        served: { cents: 2 },
        metrics: 200,
        assets: { js: 200, css: 200 },
        rows: [{ key: 'a' }],
      })
    })
  })
}
