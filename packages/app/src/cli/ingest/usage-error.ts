import { readFileSync } from 'node:fs'

/** A mistake in the flags or the environment. Its message never quotes a value that may be a secret. */
export class UsageError extends Error {}

/** The path is not quoted, since the commonest mistake is to give the secret itself in its place. */
export function readGivenFile(setting: string, path: string): Buffer {
  try {
    return readFileSync(path)
  } catch (error) {
    throw new UsageError(`${setting} names a file that cannot be read (${(error as NodeJS.ErrnoException).code}).`)
  }
}
