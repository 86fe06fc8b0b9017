import { mkdirSync } from 'node:fs'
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
