import { createRequire } from 'node:module'
import { isObject, type Logger, rule, silentLogger } from '#core'

const METHODS = ['debug', 'info', 'warn', 'error'] as const
export type LogLevel = (typeof METHODS)[number] | 'silent'

export const aLogger = rule(
  `a logger with the methods ${METHODS.join(', ')}; or one of those names; or "silent"`,
  (value) =>
    [...METHODS, 'silent'].includes(value as string) ||
    (isObject(value) && METHODS.every((method) => typeof value[method] === 'function')),
)

export function chooseLogger(choice: Logger | LogLevel = 'info'): Logger {
  if (typeof choice !== 'string') return choice
  if (choice === 'silent') return silentLogger
  // Loaded only here, since a module of definitions or an app with its own logger has no use for it.
  const { pino }: typeof import('pino') = createRequire(import.meta.url)('pino')
  return pino({ name: 'millrace', level: choice }, process.stderr)
}
