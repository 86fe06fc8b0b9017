import { DeltaError } from '../errors.ts'
import { isRecord, show } from '../values/encode.ts'

const KINDS: Record<string, string> = {
  txn: 'object',
  force: 'boolean',
  dryRun: 'boolean',
  evolveSchema: 'boolean',
  name: 'string',
  description: 'string',
  deleteWhen: 'function',
  onProgress: 'function',
  onWarning: 'function',
}

/** The text 'false' would otherwise count as true. */
function requireKinds(command: string, options: object): void {
  for (const [name, value] of Object.entries(options)) {
    const kind = KINDS[name]
    if (!kind || value === undefined || (value !== null && typeof value === kind)) continue
    throw new DeltaError(
      'INVALID_ARGUMENT',
      `${command} takes a value of type ${kind} as "${name}", not ${show(value)}. Leave it out if there is none.`,
    )
  }
}

/** A misspelt `where` or `dryRun` would otherwise widen a command to the whole table. */
export function knownOptions<T extends object>(command: string, options: T, names: readonly (keyof T & string)[]): T {
  const unknown = isRecord(options)
    ? Object.keys(options).find((name) => !(names as readonly string[]).includes(name))
    : undefined
  if (isRecord(options) && unknown === undefined) {
    requireKinds(command, options)
    return options
  }
  const given = unknown === undefined ? show(options) : `"${unknown}"`
  throw new DeltaError(
    'INVALID_ARGUMENT',
    `${command} takes an object with the options ${names.join(', ')}; not ${given}.`,
  )
}

/** Likewise a condition that came out undefined by accident. */
export function requireMeantWhere(command: string, options: { where?: string }): void {
  if (!isRecord(options) || !('where' in options) || options.where !== undefined) return
  throw new DeltaError(
    'INVALID_ARGUMENT',
    `${command} was given "where: undefined". To change every row, leave "where" out.`,
  )
}
