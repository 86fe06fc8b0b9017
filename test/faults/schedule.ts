import { setTimeout as delay } from 'node:timers/promises'
import { faults } from './faults.ts'
import { seeded } from './programs/random.mjs'
import type { Stage } from './scene.ts'

export interface Schedule {
  seed: number
  kinds: string[]
  /** Asked between rounds. */
  isOver(tally: Tally): boolean
  /** Resolves when every partition has caught up with the load as it is now. */
  recovered(): Promise<unknown>
  log(line: string): void
}

export interface Tally {
  total: number
  /** Those that struck while another was under way. */
  overlapping: number
  byKind: Record<string, number>
}

/** Deals from a shuffled deck, so that every kind comes up even in a short run. */
function* deal(kinds: string[], random: ReturnType<typeof seeded>): Generator<string, never> {
  for (;;) {
    const deck = kinds.flatMap((kind) => Array<string>(faults[kind].cards).fill(kind))
    while (deck.length > 0) yield deck.splice(random.between(0, deck.length - 1), 1)[0]
  }
}

/** Injects rounds of one to three faults that overlap. Half of the rounds begin before the last one's recovery. */
export async function injectFaults(stage: Stage, schedule: Schedule, tally: Tally): Promise<void> {
  const { seed, kinds, log } = schedule
  const random = seeded(seed, 'schedule')
  const deck = deal(kinds, random)
  const underWay = new Set<number>()
  let dealt = 0

  async function inject(kind: string, number: number, afterMs: number): Promise<void> {
    await delay(afterMs)
    const struck = (details: string) => {
      tally.total++
      tally.byKind[kind] = (tally.byKind[kind] ?? 0) + 1
      if (underWay.size > 0) tally.overlapping++
      underWay.add(number)
      log(`fault ${tally.total}: ${kind}, ${details}`)
    }
    await faults[kind].inject({ ...stage, struck, random: seeded(seed, 'fault', number) })
    underWay.delete(number)
  }

  while (!schedule.isOver(tally)) {
    const size = Math.min(random.pick([1, 2, 2, 3, 3]), kinds.length)
    const round = Array.from({ length: size }, (_, place) =>
      inject(deck.next().value, dealt++, place * random.between(0, 1000)),
    )
    for (const outcome of await Promise.allSettled(round)) if (outcome.status === 'rejected') throw outcome.reason
    if (random.chance(0.5) || kinds.length === 1) await schedule.recovered()
  }
  await schedule.recovered()
}
