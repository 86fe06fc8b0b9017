import { spawnSync } from 'node:child_process'
import { existsSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { cacheFolder } from './cache.ts'

/**
 * A program from a conda-forge package, installed into the cache on first use; undefined if that cannot be done.
 * An environment cannot be moved, so a finished one is published by a link, and racing callers need no lock.
 */
export function condaProgram(conda: string, program: string): string | undefined {
  const root = cacheFolder(conda)
  const path = join(root, 'env', 'bin', program)
  if (existsSync(path)) return path
  const draft = mkdtempSync(join(root, 'install-'))
  const args = ['create', '--yes', '--quiet', '--prefix', join(draft, 'env'), '--channel', 'conda-forge', conda]
  try {
    if (spawnSync('micromamba', args, { stdio: ['ignore', 'ignore', 'inherit'] }).status !== 0)
      throw new Error('not installed')
    symlinkSync(join(draft, 'env'), join(root, 'env'))
  } catch {
    rmSync(draft, { recursive: true, force: true })
  }
  return existsSync(path) ? path : undefined
}
