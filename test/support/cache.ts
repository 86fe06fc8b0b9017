import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

/** A folder outside the checkout for what tests download: broker jars, Python environments, servers. */
export function cacheFolder(name: string): string {
  const root =
    process.env.MILLRACE_TEST_CACHE ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'millrace')
  const folder = join(root, name)
  mkdirSync(folder, { recursive: true })
  return folder
}

/** Names what is built from these files, so that a change to them builds it again. */
export function fingerprint(files: (string | URL)[]): string {
  const hash = createHash('sha256')
  for (const file of files) hash.update(readFileSync(file))
  return hash.digest('hex').slice(0, 16)
}

/** The folder appears whole or not at all, so test processes may race for it. */
export async function buildOnce(folder: string, build: (draft: string) => Promise<unknown>): Promise<string> {
  if (existsSync(folder)) return folder
  const draft = mkdtempSync(`${folder}-draft-`)
  try {
    await build(draft)
    renameSync(draft, folder)
  } catch (error) {
    if (!existsSync(folder)) throw error
  } finally {
    rmSync(draft, { recursive: true, force: true })
  }
  return folder
}
