import { spawnSync } from 'node:child_process'

export function commandWorks(command: string, ...args: string[]): boolean {
  return spawnSync(command, args, { stdio: 'ignore' }).status === 0
}

/** Tells whether suites may run. CI must not pass by skipping, so there a missing prerequisite throws. */
export function prerequisite(present: boolean, suites: string, remedy: string): boolean {
  if (present) return true
  if (process.env.CI === 'true') throw new Error(`Cannot run ${suites}: ${remedy}`)
  process.stderr.write(`Skipping ${suites}: ${remedy}\n`)
  return false
}
