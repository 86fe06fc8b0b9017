import { MillraceError, messageOf } from '#core'

/** Damage that our own checks found. It carries LevelDB's code, so that both kinds take one path. */
export class Damage extends Error {
  readonly code = 'LEVEL_CORRUPTION'
}

/** classic-level wraps the reason that a database did not open. */
export function rootCause(error: unknown): unknown {
  return error instanceof Error && !(error instanceof MillraceError) && error.cause ? error.cause : error
}

export const codeOf = (error: unknown): unknown => (rootCause(error) as { code?: unknown } | undefined)?.code

/** LevelDB calls it an I/O error when a file that it needs is missing or too short. */
export function isDamage(error: unknown): boolean {
  return (
    codeOf(error) === 'LEVEL_CORRUPTION' ||
    /Corruption: |does not match existing comparator|(\.ldb|\.sst|MANIFEST.*): (No such file|Invalid argument)/s.test(
      messageOf(rootCause(error)),
    )
  )
}
