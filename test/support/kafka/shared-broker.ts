import { randomBytes } from 'node:crypto'
import { inject } from 'vitest'

/** The broker that all *.kafka.test.ts files share. `undefined` means that there is none, and the suite is skipped. */
export const brokers: string[] | undefined = inject('kafkaBrokers')

/** A topic, group or transactional id that no other test, or earlier run on the same broker, uses. */
export function uniqueName(prefix: string): string {
  return `${prefix}-${randomBytes(5).toString('hex')}`
}
