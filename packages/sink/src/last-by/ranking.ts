import { hash } from 'node:crypto'
import { buildGraph, type Context, planGraph, type WorkerPlan } from '#core'
import { compareStored } from '#delta/internal'
import type { LastByTableSpec } from '../options/last-by.ts'
import { joinEntry, parseRanks, splitEntry } from './format.ts'
import { topicsOf } from './topics.ts'

/**
 * The group that lets through each row which outranks its key's last. A row that comes again changes nothing, so the
 * sink may send rows at least once, outside any transaction, and they still take effect exactly once.
 */
export function rankingPlan(spec: LastByTableSpec): WorkerPlan {
  const { loop, ranks, rows } = topicsOf(spec)

  function keepLatest(ctx: Context, candidate: unknown): void {
    const [rank, row] = splitEntry(candidate as string)
    // With the digest, a row that is shaped anew after a crash replaces its first form, and a mere repeat does not.
    const entry = joinEntry(rank, row && hash('sha256', row, 'base64url').slice(0, 16))
    const kept = ctx.value() as string | undefined
    if (kept === entry) return
    if (kept !== undefined && compareStored(...parseRanks(rank, splitEntry(kept)[0])) < 0) return
    ctx.setValue(entry)
    ctx.emit(rows, ctx.key as never, (row || null) as never)
  }

  // For the same reason it is safe to start over when the group's offsets have expired.
  const graph = buildGraph(spec.id, { table: ranks, outputs: [rows], offsetReset: 'earliest' }, [], keepLatest)
  return planGraph({ ...graph, loop })
}
