import { spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, mkdtempSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { cacheFolder } from './cache.ts'

const interpreterOf = (folder: string) =>
  join(folder, process.platform === 'win32' ? 'Scripts/python.exe' : 'bin/python')

function run(command: string, ...args: string[]) {
  const result = spawnSync(command, args, { encoding: 'utf8' })
  if (result.status !== 0)
    throw new Error(`"${command} ${args.join(' ')}" failed: ${result.error ?? result.stderr.slice(-600)}`)
}

/**
 * The interpreter of a cached virtual environment with these packages. It is built aside and renamed into place, so
 * processes that ask at once need no lock, and one that is killed leaves nothing half made.
 */
export function pythonWith(requirements: string[]): string {
  const root = cacheFolder('python')
  const folder = join(root, createHash('sha256').update(requirements.join()).digest('hex').slice(0, 12))
  if (existsSync(interpreterOf(folder))) return interpreterOf(folder)
  const draft = mkdtempSync(join(root, 'draft-'))
  try {
    run(process.env.PYTHON ?? 'python3', '-m', 'venv', draft)
    run(
      interpreterOf(draft),
      '-m',
      'pip',
      'install',
      '--quiet',
      '--disable-pip-version-check',
      '--no-compile',
      ...requirements,
    )
    // One whose base interpreter has been removed is of no use.
    if (existsSync(folder) && !existsSync(interpreterOf(folder))) rmSync(folder, { recursive: true, force: true })
    renameSync(draft, folder)
  } catch (error) {
    if (!existsSync(interpreterOf(folder))) throw error
  } finally {
    rmSync(draft, { recursive: true, force: true })
  }
  return interpreterOf(folder)
}
