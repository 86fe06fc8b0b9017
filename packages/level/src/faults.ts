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

/** LevelDB calls it an I/O error when a file that it needs is missing, or a table file is too short. */
const SIGNS_OF_DAMAGE = /Corruption: |existing comparator|IO error: .*: No such file|\.ldb: Invalid argument/s

export function isDamage(error: unknown): boolean {
  return codeOf(error) === 'LEVEL_CORRUPTION' || SIGNS_OF_DAMAGE.test(messageOf(rootCause(error)))
}
