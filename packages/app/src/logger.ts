import { createRequire } from 'node:module'
import { aLoggerObject, type Logger, logLevels, rule, silentLogger } from '#core'

export type LogLevel = (typeof logLevels)[number] | 'silent'

export const aLogger = rule(
  `${aLoggerObject.expected}; or one of those names; or "silent"`,
  (value) => [...logLevels, 'silent'].includes(value as string) || aLoggerObject.test(value),
)

export function chooseLogger(choice: Logger | LogLevel = 'info'): Logger {
  if (typeof choice !== 'string') return choice
  if (choice === 'silent') return silentLogger
  // Loaded only here, since a module of definitions or an app with its own logger has no use for it.
  const { pino }: typeof import('pino') = createRequire(import.meta.url)('pino')
  return pino({ name: 'millrace', level: choice }, process.stderr)
}
