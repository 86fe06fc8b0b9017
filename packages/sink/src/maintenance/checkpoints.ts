import { maintainLog } from '#delta/internal'
import type { Chore } from './chore.ts'

export function checkpoints(): Chore {
  return { name: 'checkpoints', isBrief: true, run: ({ log, snapshot }) => maintainLog(log, snapshot) }
}
