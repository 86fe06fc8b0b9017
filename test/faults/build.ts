import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const inRepository = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url))

export interface Patch {
  /** Under dist/. */
  file: string
  find: RegExp
  /** As for `String.replace`. */
  replacement: string
}

/** Copies the build and the child programs, so that neither a rebuild nor a patch reaches anyone else. */
export function copyBuild(folder: string, patches: readonly Patch[] = []): (program: string) => string {
  for (const path of ['dist', 'package.json']) cpSync(inRepository(path), join(folder, path), { recursive: true })
  cpSync(inRepository('test/faults/programs'), join(folder, 'programs'), { recursive: true })
  symlinkSync(inRepository('node_modules'), join(folder, 'node_modules'), 'junction')
  for (const patch of patches) {
    const path = join(folder, 'dist', patch.file)
    writeFileSync(path, patched(readFileSync(path, 'utf8'), patch))
  }
  return (program) => join(folder, 'programs', `${program}.mjs`)
}

export function patched(code: string, { file, find, replacement }: Patch): string {
  const matches = code.match(new RegExp(find, `${find.flags}g`))?.length ?? 0
  if (matches === 1) return code.replace(find, replacement)
  throw new Error(`A patch no longer applies: ${find} matches dist/${file} ${matches} times, not once. Update it.`)
}
