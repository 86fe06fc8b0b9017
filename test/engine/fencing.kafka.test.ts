import { join } from 'node:path'
import { deferred } from '@millrace/core'
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest'
import { startCluster } from '../support/kafka/cluster.ts'
import { canRunLocalKafka } from '../support/kafka/java.ts'
import { KafkaProxy } from '../support/kafka/proxy.ts'
import { until } from '../support/until.ts'
import { intercept, World } from '../support/world.ts'
import { allAt, counter, ones, running } from './counter.ts'

// Transactions outlast every test here, so only fencing can end one that is left open.
const TIMING = { partitions: 1, sessionTimeoutMs: 3000, transactionTimeoutMs: 600_000 }
const HEIR = { ...TIMING, sessionTimeoutMs: 60_000 }

describe.skipIf(!canRunLocalKafka('the fencing tests'))('on the wire', () => {
  let cluster
  let proxy
  beforeAll(async () => {
    const advertise = async (address) => {
      proxy = await KafkaProxy.start(address)
      return proxy.address
    }
    cluster = await startCluster({ advertise })
  })
  afterEach(() => proxy.heal())
  afterAll(async () => {
    await cluster?.close()
    await proxy?.close()
  })

  const fromZombie = { containing: 'zombie' }

  /** Holds the zombie's next such request, and every retry of it, until `release`. */
  function freeze(api) {
    const held = []
    let frozen = true
    const holdNext = async () => {
      const request = await proxy.holdRequest(api, fromZombie)
      if (!frozen) return request.release()
      held.push(request)
      holdNext()
    }
    const release = () => {
      frozen = false
      for (const request of held) request.release()
    }
    return { caught: holdNext(), release }
  }

  const withoutFencing = (world) => {
    const log = (real) => intercept(real, { fence: async () => {} })
    return world.interceptedApp({ ...HEIR, log, instanceId: 'heir', dataDir: join(world.dataDir, 'heir') })
  }

  /** One partition, whose owner will fall silent, and a second instance that waits for it. */
  async function ownerAndHeir({ heirOf = (world) => world.instance('heir', HEIR), ...options } = {}) {
    const world = new World(cluster.addresses)
    const made = counter(world, options)
    const zombie = await made.start(world.instance('zombie', TIMING))
    const heir = await made.start(heirOf(world))
    await heir.send([['k', 1]])
    expect(await heir.drained()).toEqual({ k: 1 })
    expect([zombie.partitions(), heir.partitions()]).toEqual([[0], []])
    return { world, zombie, heir, history: made.history, sums: made.sums, input: made.input }
  }

  test.each(['Produce', 'TxnOffsetCommit', 'EndTxn'])(
    'an owner that froze before its %s is fenced at once, and adds nothing when it wakes',
    async (api) => {
      const { world, zombie, heir, history } = await ownerAndHeir()
      const request = freeze(api)
      await heir.send([['k', 10]])
      await request.caught
      const heartbeat = freeze('Heartbeat')
      await heir.send([['k', 100]])
      expect(await heir.drained()).toEqual({ k: 111 })

      request.release()
      heartbeat.release()
      await until('the zombie to notice', () => world.logged(/lost its place/))
      await heir.app.stop()
      await zombie.send([['k', 1000]])
      expect(await zombie.drained()).toEqual({ k: 1111 })
      expect(await history()).toEqual({ k: [1, 11, 111, 1111] })
    },
  )

  test('a survivor fences a lost owner whose partition goes to a newcomer', async () => {
    const { world, heir, sums, history } = await ownerAndHeir()
    const end = freeze('EndTxn')
    await heir.send([['k', 10]])
    await end.caught
    const rejoin = freeze('JoinGroup')
    // Its id sorts first, so it gets the partition, in the rebalance that drops the owner.
    const newcomer = world.instance('a-newcomer', HEIR)
    newcomer.processor(sums)
    const started = newcomer.start()
    await rejoin.caught
    freeze('Heartbeat')
    await started
    expect(await heir.drained()).toEqual({ k: 11 })
    expect(running(newcomer)).toEqual([0])
    expect(await history()).toEqual({ k: [1, 11] })
  })

  test('a replaced owner that finds its input trimmed rejoins, instead of reporting a loss', async () => {
    const { world, zombie, heir, input } = await ownerAndHeir()
    const heartbeat = freeze('Heartbeat')
    const fetches = freeze('Fetch')
    await until('the takeover', () => heir.partitions().length === 1)
    await fetches.caught
    await heir.send([['k', 10]])
    await heir.send([['k', 100]])
    expect(await heir.drained()).toEqual({ k: 111 })
    await world.withLog((log) => log.trim([{ topic: input.name, partition: 0, offset: 3 }]))
    fetches.release()
    // Long enough for the zombie to have its answer and act on it: each drain is several round trips.
    for (let round = 0; round < 10; round++) await heir.app.drain()
    heartbeat.release()
    expect(await zombie.drained()).toEqual({ k: 111 })
    expect(zombie.app.status().state).toBe('running')
  })

  test('the generation alone refuses the commit of a replaced owner', async () => {
    const { zombie, heir, history } = await ownerAndHeir({ heirOf: withoutFencing })
    const offsets = freeze('TxnOffsetCommit')
    await heir.send([['k', 10]])
    await offsets.caught
    freeze('Heartbeat')
    await until('the takeover to begin', () => heir.app.status().processors[0].partitions.length === 1)
    offsets.release()
    expect(await heir.drained()).toEqual({ k: 11 })
    expect([zombie.counts().processed, heir.counts().processed]).toEqual([2, 1])
    expect(await history()).toEqual({ k: [1, 11] })
  })

  test("a takeover waits for the last owner's open transaction, and restores what it commits", async () => {
    const { heir, history } = await ownerAndHeir({ heirOf: withoutFencing })
    const end = freeze('EndTxn')
    await heir.send([['k', 10]])
    await end.caught
    freeze('Heartbeat')
    await heir.send([['k', 100]])
    const asked = proxy.count('OffsetFetch')
    await until('the heir to ask for stable offsets again and again', () => proxy.count('OffsetFetch') > asked + 3)
    expect(heir.app.status().processors[0].partitions).toEqual([{ partition: 0, state: 'restoring' }])
    end.release()
    await until('the heir to run', () => heir.partitions().length === 1)
    await until('both records', async () => (await heir.view.get('k')) === 111)
    expect(heir.counts().processed).toBe(1)
    expect(await history()).toEqual({ k: [1, 11, 111] })
  })

  test('work from a lost assignment is not committed when the partition comes back', async () => {
    const [entered, gate] = [deferred(), deferred()]
    let held = false
    const before = (_, number) => {
      if (number !== 10 || held) return
      held = true
      entered.resolve()
      return gate.promise
    }
    const { zombie, heir, history } = await ownerAndHeir({ before })
    await heir.send([['k', 10]])
    await entered.promise
    const heartbeat = freeze('Heartbeat')
    expect(await heir.drained()).toEqual({ k: 11 })
    await heir.app.stop()
    heartbeat.release()
    await zombie.send([['k', 100]])
    expect(await zombie.drained()).toEqual({ k: 111 })
    gate.resolve()
    await zombie.send([['k', 1000]])
    expect(await zombie.drained()).toEqual({ k: 1111 })
    expect(await history()).toEqual({ k: [1, 11, 111, 1111] })
  })

  test.each(['Produce', 'TxnOffsetCommit', 'EndTxn'])('a lost reply to %s doubles nothing', async (api) => {
    const { heir, history } = await ownerAndHeir()
    const dropped = proxy.dropReply(api, fromZombie)
    await heir.send([['k', 10]])
    await dropped
    await heir.send([['k', 100]])
    expect(await heir.drained()).toEqual({ k: 111 })
    expect(await history()).toEqual({ k: [1, 11, 111] })
  })

  test('requests per commit do not grow with partitions', async () => {
    const world = new World(cluster.addresses)
    const { start, input } = counter(world)
    const writer = world.instance('writer', { partitions: 64 })
    const emitter = writer.emitter(input)
    await writer.start()
    await Promise.all(ones(1000).map((pair) => emitter.emit(...pair)))
    const apis = [
      'InitProducerId',
      'AddPartitionsToTxn',
      'Produce',
      'AddOffsetsToTxn',
      'TxnOffsetCommit',
      'EndTxn',
      'OffsetCommit',
    ]
    const before = apis.map((api) => proxy.count(api))
    const { drained, counts } = await start(world.app({ partitions: 64 }))
    expect(await drained()).toEqual(allAt(1000, 1))
    const requests = Object.fromEntries(apis.map((api, index) => [api, proxy.count(api) - before[index]]))
    const { commits } = counts()
    // Not even the first offsets go outside a transaction, where a late request could move them back.
    expect(requests).toMatchObject({ InitProducerId: 1, EndTxn: commits, OffsetCommit: 0 })
    // The broker asks for a retry while it ends the transaction before. One request a partition would be 64 or 128.
    expect(Math.max(...Object.values(requests))).toBeLessThan(32)
  })
})
