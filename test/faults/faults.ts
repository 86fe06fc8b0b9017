import { setTimeout as delay } from 'node:timers/promises'
import type { Held } from '../support/kafka/proxy.ts'
import { until } from '../support/until.ts'
import { type Instance, REQUEST_TIMEOUT_MS, settings } from './fleet.ts'
import type { Link, Moment } from './link.ts'
import { crash, type Fault, isUp, onInstance, pastSession, type Scene, TAKEOVER_LIMIT_MS } from './scene.ts'
import { storageFaults } from './storage-faults.ts'

const TRAP_LIMIT_MS = 5000
const STALE_COMMIT_LIMIT_MS = 10_000

const isWorking = (instance: Instance) => instance.partitionsOf('bank').length > 0

function commitMoments({ guarantee }: Scene): Moment[] {
  const apis = guarantee === 'exactly-once' ? ['Produce', 'TxnOffsetCommit', 'EndTxn'] : ['Produce', 'OffsetCommit']
  return apis.flatMap((api) => ['request', 'reply'].map((side) => ({ api, side }) as Moment))
}

/** A fault that strikes while a request of a commit, or its reply, is held in the proxy. */
function inCommit(strike: (held: Held, victim: Instance, scene: Scene) => Promise<void>) {
  return onInstance(isWorking, async (victim, scene) => {
    const moment = scene.random.pick(commitMoments(scene))
    const held = await victim.link.catchOne(moment, TRAP_LIMIT_MS)
    if (held === undefined) return
    scene.struck(`at the ${moment.side} of ${moment.api}`)
    await strike(held, victim, scene)
  })
}

/** A fault on the link of an instance or, now and then, of the emitter: to one broker or to all. */
function onLink(strike: (proxies: Link['proxies'], scene: Scene) => Promise<void>) {
  const strikeLink = async ({ proxies }: Link, scene: Scene) => {
    const chosen = scene.random.chance(0.5) ? proxies : [scene.random.pick(proxies)]
    scene.struck(`to ${chosen.length} of the brokers`)
    await strike(chosen, scene)
    for (const proxy of chosen) proxy.heal()
  }
  const onAnInstance = onInstance(
    (instance) => instance.connected,
    (victim, scene) => strikeLink(victim.link, scene),
  )
  return (scene: Scene) =>
    scene.random.chance(0.2)
      ? strikeLink(scene.loadLink, { ...scene, struck: (details) => scene.struck(`the emitter ${details}`) })
      : onAnInstance(scene)
}

export const faults: Record<string, Fault> = {
  kill: {
    cards: 3,
    inject: onInstance(isUp, (victim, scene) => {
      scene.struck(`while ${victim.child?.status?.state ?? 'loading'}`)
      return crash(victim, scene)
    }),
  },
  pause: {
    cards: 2,
    inject: onInstance(
      (instance) => instance.connected,
      async (victim, scene) => {
        const pauseMs = pastSession(scene)
        scene.struck(`for ${pauseMs} ms`)
        victim.child?.pause()
        await delay(pauseMs)
        victim.child?.resume()
      },
    ),
  },
  'delete-stores': {
    cards: 2,
    inject: onInstance(isUp, (victim, scene) => {
      const part = scene.random.pick(['stores', 'stores', '.'])
      scene.struck(part === '.' ? 'with its id' : 'keeping its id')
      return crash(victim, scene, () => victim.erase(part))
    }),
  },
  'scale-up': {
    cards: 2,
    inject: onInstance(
      (instance) => !instance.deployed,
      async (newcomer, { random, struck }) => {
        const fresh = random.chance(0.5)
        struck(fresh ? 'with an empty folder' : 'with the folder that it had')
        if (fresh) newcomer.erase('.')
        newcomer.start()
      },
    ),
  },
  'scale-down': {
    cards: 2,
    inject: onInstance(
      (instance, { fleet }) => instance.running && fleet.deployed.length > 2,
      async (leaver, { struck }) => {
        struck('by SIGTERM')
        leaver.deployed = false
        await leaver.child?.stop()
      },
    ),
  },
  'kill-broker': {
    cards: 1,
    async inject({ cluster, random, struck }) {
      if (cluster.brokers.some((broker) => !broker.running)) return
      const broker = random.pick(cluster.brokers)
      struck(`broker ${broker.nodeId}`)
      await broker.kill()
      await delay(random.between(0, 5000))
      await broker.start()
    },
  },
  cut: {
    cards: 2,
    inject: onLink(async (proxies, { random }) => {
      for (const proxy of proxies) Object.assign(proxy, { refusing: true }).cut()
      await delay(random.between(0, 1500))
    }),
  },
  delay: {
    cards: 2,
    inject: onLink(async (proxies, { random }) => {
      for (const proxy of proxies) proxy.delayMs = random.between(50, 700)
      await delay(random.between(1000, 4000))
    }),
  },
  'black-hole': {
    cards: 1,
    inject: onLink(async (proxies, scene) => {
      for (const proxy of proxies) proxy.swallowing = true
      await delay(pastSession(scene))
    }),
  },
  'commit-kill': {
    cards: 3,
    inject: inCommit(async (held, victim, scene) => {
      const deliverAfterMs = scene.random.pick([undefined, 0, scene.random.between(1000, 5000)])
      await crash(victim, scene, () => {
        if (deliverAfterMs === undefined) held.drop()
        else setTimeout(() => held.release(), deliverAfterMs).unref()
      })
    }),
  },
  'commit-pause': {
    cards: 2,
    inject: inCommit(async (held, victim, scene) => {
      victim.child?.pause()
      await delay(pastSession(scene))
      held.release()
      victim.child?.resume()
    }),
  },
  'commit-cut': { cards: 3, inject: inCommit(async (held) => held.drop()) },
  // The client times out and tries again, and the frame that it gave up on arrives during a later commit.
  'commit-late': {
    cards: 2,
    inject: inCommit(async (held, _victim, { random }) => {
      await delay(REQUEST_TIMEOUT_MS + random.between(100, 1000))
      held.release()
    }),
  },
  // The broker aborts the transaction, and the instance goes back to its last commit with the store that it has.
  'commit-timeout': {
    cards: 1,
    inject: onInstance(isWorking, async (victim, { struck }) => {
      const first = await victim.link.catchOne({ api: 'TxnOffsetCommit', side: 'request' }, TRAP_LIMIT_MS)
      if (first === undefined) return
      struck('with its offsets held')
      const releaseRetries = victim.link.holdAll('TxnOffsetCommit')
      await delay(settings.transactionTimeoutMs + 3000)
      first.release()
      releaseRetries()
    }),
  },
  // It sleeps between two commits until others have its partitions, and then commits before a heartbeat can warn it.
  zombie: {
    cards: 2,
    inject: onInstance(isWorking, async (victim, scene) => {
      const endOfCommit = commitMoments(scene).at(-1) as Moment
      const held = await victim.link.catchOne(endOfCommit, TRAP_LIMIT_MS)
      if (held === undefined) return
      const partitions = victim.partitionsOf('bank')
      scene.struck(`with partitions ${partitions}`)
      // Work piles up behind the held commit.
      await delay(300)
      victim.child?.pause()
      const releaseHeartbeats = victim.link.holdAll('Heartbeat')
      // The reply waits in the sleeper's socket, so it wakes with nothing to ask again.
      await delay(300)
      held.release()
      const heirs = scene.fleet.instances.filter((instance) => instance !== victim)
      const inherited = (partition: number) => heirs.some((heir) => heir.partitionsOf('bank').includes(partition))
      await until('the takeover', () => partitions.every(inherited), TAKEOVER_LIMIT_MS).catch(() => {})
      const staleCommit = victim.link.catchOne(endOfCommit, STALE_COMMIT_LIMIT_MS)
      victim.child?.resume()
      const answer = await staleCommit
      answer?.release()
      releaseHeartbeats()
    }),
  },
  ...storageFaults,
}
