import { codec, goka } from 'millrace'
import { brokers } from '../support/kafka/shared-broker.ts'
import { World } from '../support/world.ts'
import { buildGo, canBuildGo } from './build/go.ts'
import { startPeer } from './peer.ts'
import { KEYS, PARTITIONS, someKeys } from './support.ts'

export const canRunGoka = brokers !== undefined && canBuildGo('the Goka tests')
export const buildGoka = () => buildGo(new URL('peers/goka', import.meta.url))

export async function startGoka(...args: string[]) {
  const peer = startPeer([...(await buildGoka()), '-brokers', brokers.join(), ...args])
  await peer.ready()
  return peer
}

const LOOPED = 1_000_000n
const add = (ctx, amount) => ctx.setValue((ctx.value() ?? 0n) + amount)

/** A stream of clicks, and our version of the group that the peer runs as `count`. */
export async function clickCounter(options = {}) {
  const world = new World(brokers)
  const clicks = goka.stream(world.name('clicks'), codec.string)
  await world.createTopic(clicks.name, PARTITIONS)
  const counter = goka
    .group(world.name('counter'), { table: codec.int64, loop: codec.int64, ...options })
    .on(clicks, (ctx, target) => {
      if (target === '') return ctx.delete()
      add(ctx, 1n)
      ctx.loopback(target, LOOPED)
    })
    .onLoop(add)
  return { world, clicks, counter }
}

/** Pairs of key and target. They include the empty key, and one that is counted and then deleted. */
export const someClicks = (count: number) => [
  ['', 'a'],
  ['deleted', 'a'],
  ...someKeys(count - 3).map((key, n) => [key, KEYS[(n * 7) % KEYS.length]]),
  ['deleted', ''],
]

export function countsAfter(clicks): Record<string, bigint> {
  const counts = {}
  for (const [key, target] of clicks) {
    if (target === '') delete counts[key]
    else {
      counts[key] = (counts[key] ?? 0n) + 1n
      counts[target] = (counts[target] ?? 0n) + LOOPED
    }
  }
  return counts
}

export const ALL_KEYS = ['', 'deleted', ...KEYS]

/** What a running Goka view holds. */
export async function contentsOfGoka(view): Promise<Record<string, bigint>> {
  const found = Object.entries(await view.ask(ALL_KEYS))
  return Object.fromEntries(found.map(([key, count]) => [key, BigInt(count)]))
}
