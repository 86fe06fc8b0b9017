import type { ChainedBatch, ClassicLevel } from 'classic-level'
import { Damage } from './faults.ts'

export type LevelBatch = ChainedBatch<ClassicLevel, string, string>

// LevelDB skips a damaged stretch of its write-ahead log and applies the batches after it. So each batch adds a
// numbered link and deletes the one before: a skipped batch leaves a link too many, or no origin.

const ORIGIN = '\0origin'
const LINK = '\0link/'
const linkKey = (number: number): string => LINK + number.toString(16).padStart(14, '0')

export function addLink(batch: LevelBatch, number: number): void {
  if (number === 1) batch.put(ORIGIN, '')
  else batch.del(linkKey(number - 1))
  batch.put(linkKey(number), '')
}

/** The number of batches written, once it is known that none before the last is missing. */
export async function lastLink(database: ClassicLevel): Promise<number> {
  if ((await database.keys({ limit: 1 }).all()).length === 0) return 0
  const [link, extra] = await database.keys({ gt: LINK, lt: `${LINK}g`, limit: 2 }).all()
  if (link === undefined || extra !== undefined || !(await database.has(ORIGIN))) {
    throw new Damage('a batch is missing from the middle of its history')
  }
  return Number.parseInt(link.slice(LINK.length), 16)
}
