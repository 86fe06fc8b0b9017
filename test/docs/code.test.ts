import { spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { root, tsc } from '../support/entry-points.ts'
import { blocksOf, pages, textOf } from './pages.ts'

/** A block may use what its page's file in `context/` exports, as prose around it would have introduced. */
function contextImport(page: string, code: string): string {
  const context = `test/docs/context/${basename(page, '.md')}.ts`
  if (!existsSync(join(root, context))) return ''
  const declared = (text, start) => {
    const named = text.matchAll(
      new RegExp(`^${start}(?:const|let|class|type|interface|(?:async )?function) (\\w+)`, 'gm'),
    )
    const listed = text.matchAll(new RegExp(`^${start}(?:import |const )?(?:type )?[{[]([^}\\]]*)[}\\]]`, 'gm'))
    return [...named, ...listed].flatMap(([, names]) => names.split(',').map((name) => name.trim().split(/\W+/).at(-1)))
  }
  const own = declared(code, '(?:export )?')
  const names = declared(textOf(context), 'export (?:declare )?').filter((name) => name && !own.includes(name))
  return `import { ${names.join(', ')} } from '../../${context}';`
}

/** The compiler's complaints, by page and line. The folder is inside the package, so that `millrace` is its build. */
function compile(blocks): string[] {
  mkdirSync(join(root, '.millrace'), { recursive: true })
  const folder = mkdtempSync(join(root, '.millrace', 'docs-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  for (const [index, { page, line, code }] of blocks.entries()) {
    writeFileSync(join(folder, `${index}.ts`), `${contextImport(page, code)}${'\n'.repeat(line)}${code}`)
  }
  const compilerOptions = { noEmit: true, declaration: false, verbatimModuleSyntax: false, rootDir: root }
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ extends: '../../tsconfig.base.json', compilerOptions }))
  const { status, stdout, stderr } = spawnSync(tsc, ['--pretty', 'false'], { cwd: folder, encoding: 'utf8' })
  if (status === 0) return []
  return `${stdout}${stderr}`
    .trim()
    .replace(/^(\d+)\.ts\((\d+),\d+\)/gm, (_, index, line) => `${blocks[index].page}:${line}`)
    .split('\n')
}

test('the TypeScript in every page compiles against the built package', () => {
  const blocks = pages.flatMap((page) => blocksOf(page).map((block) => ({ page, ...block })))
  expect(blocks.length).toBeGreaterThan(30)
  expect(compile(blocks)).toEqual([])
})

test('a mistake in a block is reported at its line', () => {
  const code = `import { createApp } from 'millrace'\ncreateApp({ dataDirectory: 'x' })\n`
  expect(compile([{ page: 'page.md', line: 7, code }])).toEqual([expect.stringMatching(/^page\.md:9: .*dataDirectory/)])
})
