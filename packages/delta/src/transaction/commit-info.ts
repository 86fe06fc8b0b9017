import { randomUUID } from 'node:crypto'
import type { CommitInfo } from '../log/actions.ts'

/** How a commit appears in the table's history. */
export interface Operation {
  /** Such as `WRITE`, `STREAMING UPDATE` or `MERGE`. */
  operation: string
  parameters?: Record<string, unknown>
  metrics?: Record<string, number>
}

/** Some readers, Presto among them, take nothing but strings in these maps. */
function flatten(values: Record<string, unknown> = {}): Record<string, string> {
  const present = Object.entries(values).filter(([, value]) => value !== undefined)
  return Object.fromEntries(
    present.map(([key, value]) => [key, typeof value === 'object' ? JSON.stringify(value) : String(value)]),
  )
}

export function commitInfoOf({ operation, parameters, metrics }: Operation): CommitInfo {
  return {
    timestamp: Date.now(),
    operation,
    operationParameters: flatten(parameters),
    operationMetrics: flatten(metrics),
    engineInfo: 'Millrace',
    // Makes the commit's bytes unique, so that after a lost reply storage can tell that they are ours.
    txnId: randomUUID(),
  }
}
