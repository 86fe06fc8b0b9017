import { setTimeout as delay } from 'node:timers/promises'
import type { Fault as RequestFault } from '../support/s3-proxy.ts'
import { until } from '../support/until.ts'
import type { Instance } from './fleet.ts'
import { crash, type Fault, isUp, onInstance, type Scene, TAKEOVER_LIMIT_MS } from './scene.ts'

const TRAP_LIMIT_MS = 15_000
const BLINDNESS_LIMIT_MS = 30_000
const TABLES_ON_S3 = ['append-s3', 'append-s3', 'letters-append-s3', 'mirror-s3', 'mirror-vectors-s3']

/** It is past its start, where a store that is away is rightly an error. */
const writesToS3 = (instance: Instance) => instance.running && instance.partitionsOf('append-s3').length > 0

/** For a few seconds, a quarter of an instance's requests and half of its commits meet one of these. */
function flaky(faults: RequestFault[]) {
  return onInstance(writesToS3, async ({ store }, { random, struck }) => {
    let hits = 0
    store.plan = ({ method, url = '' }) => {
      if (!random.chance(method === 'PUT' && url.includes('_delta_log') ? 0.5 : 0.25)) return undefined
      if (hits++ === 0) struck('on S3')
      return random.pick(faults)
    }
    await delay(random.between(3000, 6000))
  })
}

/** A fault that strikes while the PUT of a commit to one of `tables` is held in the proxy. */
function inSinkCommit(
  tables: string[],
  strike: (release: (fault?: RequestFault) => void, victim: Instance, scene: Scene, sink: string) => Promise<void>,
) {
  return onInstance(writesToS3, async (victim, scene) => {
    const table = scene.random.pick(tables)
    const commit = new RegExp(`/${table}/_delta_log/\\d+\\.json`)
    let release: ((fault?: RequestFault) => void) | undefined
    victim.store.plan = ({ method, url = '' }) => {
      if (release || method !== 'PUT' || !commit.test(url)) return undefined
      return new Promise((resolve) => {
        release = resolve
      })
    }
    await until('a commit', () => release, TRAP_LIMIT_MS).catch(() => {})
    if (release === undefined) return
    scene.struck(`at a commit to ${table}`)
    await strike(release, victim, scene, table.replace('letters-', ''))
  })
}

/** The commit is stored, and the store is then away until the sink has given up finding that out. */
function blindCommit(tables: string[]) {
  return inSinkCommit(tables, async (release, { store, child }, _scene, sink) => {
    const failures = () => child?.lastStatus?.processors.find(({ name }) => name === sink)?.counts.failures ?? 0
    const before = failures()
    store.plan = () => 'drop-request'
    release('drop-reply')
    await until('the sink to give up', () => failures() > before, BLINDNESS_LIMIT_MS).catch(() => {})
  })
}

export const storageFaults: Record<string, Fault> = {
  's3-drop': { cards: 2, inject: flaky(['drop-reply', 'drop-reply', 'drop-request', 'cut-body']) },
  's3-errors': {
    cards: 2,
    inject: flaky([{ status: 500 }, { status: 503 }, { status: 500, stored: true }, { status: 504, stored: true }]),
  },
  's3-outage': {
    cards: 1,
    async inject({ fleet, random, struck }) {
      const victims = fleet.instances.filter((instance) => !instance.busy && instance.running)
      if (victims.length === 0) return
      const fault = random.pick<RequestFault>(['drop-request', { status: 503 }])
      const outageMs = random.between(4000, 12_000)
      struck(`for ${victims.length} of the instances, for ${outageMs} ms`)
      for (const victim of victims) Object.assign(victim, { busy: true }).store.plan = () => fault
      await delay(outageMs)
      for (const victim of victims) victim.free()
    },
  },
  's3-blind-append': { cards: 1, inject: blindCommit(['append-s3']) },
  's3-blind-commit': { cards: 1, inject: blindCommit(TABLES_ON_S3.filter((table) => table !== 'append-s3')) },
  'sink-commit-kill': {
    cards: 2,
    inject: inSinkCommit(TABLES_ON_S3, (release, victim, scene) =>
      crash(victim, scene, () => {
        const fault = scene.random.pick<RequestFault | undefined>(['drop-request', undefined, undefined])
        setTimeout(() => release(fault), scene.random.pick([0, scene.random.between(1000, 8000)])).unref()
      }),
    ),
  },
  // It sleeps in a commit until others have its partitions. The PUT then lands just before theirs, or finds its place taken.
  'sink-zombie': {
    cards: 2,
    inject: inSinkCommit(TABLES_ON_S3, async (release, victim, { fleet, random }, sink) => {
      const partitions = victim.partitionsOf(sink)
      victim.child?.pause()
      const releaseHeartbeats = victim.link.holdAll('Heartbeat')
      const inherited = (partition: number) =>
        fleet.instances.some((heir) => heir.partitionsOf(sink).includes(partition))
      await until('the takeover', () => partitions.every(inherited), TAKEOVER_LIMIT_MS).catch(() => {})
      await delay(random.pick([0, 3500]))
      release()
      victim.child?.resume()
      await delay(2000)
      releaseHeartbeats()
    }),
  },
  'delete-indexes': {
    cards: 1,
    inject: onInstance(isUp, (victim, scene) => {
      scene.struck('of its mirrors')
      return crash(victim, scene, () => victim.erase('stores/sinks'))
    }),
  },
}
