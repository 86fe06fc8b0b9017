import { setTimeout as delay } from 'node:timers/promises'
import type { Cluster } from '../support/kafka/cluster.ts'
import { until } from '../support/until.ts'
import { type Fleet, type Instance, SESSION_TIMEOUT_MS } from './fleet.ts'
import type { Link } from './link.ts'
import type { seeded } from './programs/random.mjs'

export const TAKEOVER_LIMIT_MS = 12_000

export interface Stage {
  cluster: Cluster
  fleet: Fleet
  loadLink: Link
  guarantee: string
}

export interface Scene extends Stage {
  random: ReturnType<typeof seeded>
  /** Counts the fault. One that finds no victim, or whose trap catches nothing, never calls it. */
  struck(details: string): void
}

export interface Fault {
  /** How many times it is in the deck that a run deals from. */
  cards: number
  inject(scene: Scene): Promise<void>
}

export const pastSession = ({ random }: Scene) => SESSION_TIMEOUT_MS + random.between(500, 2500)
const aroundSession = (scene: Scene) => (scene.random.chance(0.4) ? pastSession(scene) : scene.random.between(0, 800))

export const isUp = ({ child }: Instance) => child?.alive === true

/** A fault on one instance that fits, which no other fault may take meanwhile. */
export function onInstance(
  fits: (instance: Instance, scene: Scene) => boolean,
  strike: (victim: Instance, scene: Scene) => Promise<void>,
) {
  return async (scene: Scene) => {
    const free = () => scene.fleet.instances.filter((instance) => !instance.busy && fits(instance, scene))
    await until('a victim', () => free().length > 0, 3000).catch(() => {})
    const victim = scene.random.pick(free())
    if (victim === undefined) return
    victim.busy = true
    try {
      await strike(victim, { ...scene, struck: (details) => scene.struck(`${victim.name} ${details}`) })
    } finally {
      victim.free()
    }
  }
}

export async function crash(victim: Instance, scene: Scene, whileDown = () => {}): Promise<void> {
  await victim.child?.kill()
  whileDown()
  await delay(aroundSession(scene))
  victim.start()
}
