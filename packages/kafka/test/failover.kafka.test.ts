import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest'
import {
  batchOf,
  never,
  newTopic,
  PLAIN,
  recordsOf,
  transactional,
  unique,
  valuesIn,
} from '../../../test/contracts/log-support.ts'
import { startCluster } from '../../../test/support/kafka/cluster.ts'
import { canRunLocalKafka } from '../../../test/support/kafka/java.ts'
import { KafkaProxy } from '../../../test/support/kafka/proxy.ts'
import { until } from '../../../test/support/until.ts'
import { asAdmin, newLog, watch } from './support/clients.ts'
import { member } from './support/members.ts'

describe.skipIf(!canRunLocalKafka('the fail-over tests'))('on three brokers', () => {
  const proxies = []
  let cluster
  beforeAll(async () => {
    cluster = await startCluster({
      brokers: 3,
      async advertise(address) {
        proxies.push(await KafkaProxy.start(address))
        return proxies.at(-1).address
      },
    })
  })
  afterEach(async () => {
    for (const proxy of proxies) proxy.heal()
    await Promise.all(cluster.brokers.filter(({ running }) => !running).map((broker) => broker.start()))
    await until('every replica to be in sync', async () => (await partitions()).every(({ isr }) => isr.length === 3))
  })
  afterAll(async () => {
    await cluster?.close()
    await Promise.all(proxies.map((proxy) => proxy.close()))
  })

  async function partitions(topics?: string[]) {
    const metadata = await asAdmin(cluster.directAddresses, (admin) => admin.fetchTopicMetadata(topics && { topics }))
    return metadata.topics.flatMap((topic) => topic.partitions)
  }

  /** Holds the next such request or reply, at whichever broker it comes to. */
  async function holdAnywhere(side, api, options) {
    const caught = await Promise.race(
      proxies.map(async (proxy, index) => ({ held: await proxy[side](api, options), broker: cluster.brokers[index] })),
    )
    for (const proxy of proxies) proxy.heal()
    return caught
  }

  it.each(['stop', 'kill'])(
    '1,000 concurrent sends are written and read once, in order, through a %s of the leader',
    async (end) => {
      const log = newLog({ brokers: cluster.addresses })
      const [place] = await newTopic(log)
      const values = Array.from({ length: 1000 }, (_, index) => `value ${index}.`)
      const reader = log.reader({ maxBytes: 10_000 })
      const reading = (async () => {
        const read = []
        while (read.length < values.length)
          read.push(...recordsOf(await reader.fetch({ ...place, offset: read.length }, never)))
        return read.map(({ value }) => value)
      })()

      const midway = holdAnywhere('holdReply', 'Produce', { containing: 'value 400.' })
      const producer = log.producer(PLAIN)
      const sending = Promise.all(values.map((value) => producer.send(batchOf(place, [['k', value]]))))
      const { held, broker } = await midway
      // A stopping leader is written to until it steps down. A killed one takes a reply with it.
      if (end === 'stop') held.release()
      await broker[end]()
      if (end === 'kill') held.drop()

      expect(await sending).toEqual(values.map((_, index) => index))
      expect(await reading).toEqual(values)
      expect(await valuesIn(log, place)).toEqual(values)
      expect((await partitions([place.topic]))[0].leader).not.toBe(broker.nodeId)
    },
  )

  it.each([
    ['transaction', 'holdReply', 'EndTxn', 'kill'],
    ['group', 'holdRequest', 'TxnOffsetCommit', 'stop'],
  ])('commits go on once each while the %s coordinator moves', async (_, side, api, end) => {
    const log = newLog({ brokers: cluster.addresses })
    const places = await newTopic(log, { partitions: 3 })
    const joined = member(log, places, { sessionTimeoutMs: 60_000 })
    const lease = await joined.lease()
    const producer = await log.transactionalProducer({ ...PLAIN, transactionalId: unique('t'), timeoutMs: 120_000 })
    const commit = (offset) =>
      producer.commit({
        batches: places.map((place) => batchOf(place, [['k', `v${offset}`]])),
        offsets: places.map((place) => ({ ...place, offset })),
        lease,
      })

    await commit(1)
    const caught = holdAnywhere(side, api)
    const second = watch(commit(2))
    const { held, broker } = await caught
    await broker[end]()
    held.drop()
    await second.promise
    await commit(3)

    for (const place of places) expect(await valuesIn(log, place)).toEqual(['v1', 'v2', 'v3'])
    expect(await log.committedOffsets(joined.group, places)).toEqual([3, 3, 3])
    expect(joined.events).not.toContain('lost')
  })

  it('a member whose new id was lost with its coordinator joins again, and is not taken for a duplicate', async () => {
    const log = newLog({ brokers: cluster.addresses })
    const places = await newTopic(log)
    const options = { group: unique('group'), sessionTimeoutMs: 60_000 }
    const before = member(log, places, { ...options, instanceId: 'restarting' })
    await before.lease()
    await before.membership.close({ leave: false })
    member(log, places, options)
    await asAdmin(cluster.directAddresses, (admin) =>
      until('a rebalance', async () => /Preparing/.test((await admin.describeGroups([options.group])).groups[0].state)),
    )

    const caught = holdAnywhere('holdRequest', 'SyncGroup', { containing: 'restarting' })
    const after = member(log, places, { ...options, instanceId: 'restarting' })
    const { held, broker } = await caught
    await broker.stop()
    held.drop()
    await until('an outcome', () => after.errors[0] ?? after.assignments[0])
    expect(after.errors).toEqual([])
    await after.lease(2)
  })

  it('calls wait through a restart of every broker, and the member keeps its place', async () => {
    const log = newLog({ brokers: cluster.addresses })
    const [place, out] = await newTopic(log, { partitions: 2 })
    const joined = member(log, [place], { sessionTimeoutMs: 60_000 })
    const [lease, writer, producer] = [await joined.lease(), await transactional(log), log.producer(PLAIN)]
    const write = (value, offset) =>
      Promise.all([
        producer.send(batchOf(place, [['k', value]])),
        writer.commit({ batches: [batchOf(out, [['k', value]])], offsets: [{ ...place, offset }], lease }),
      ])
    await write('before', 1)

    await Promise.all(cluster.brokers.map((broker) => broker.kill()))
    const during = watch(write('during', 2))
    await Promise.all(cluster.brokers.map((broker) => broker.start()))
    await during.promise
    for (const partition of [place, out]) expect(await valuesIn(log, partition)).toEqual(['before', 'during'])
    expect(await log.committedOffsets(joined.group, [place])).toEqual([2])
    expect(log.lines.filter(({ level }) => level === 'warn').length).toBeGreaterThan(0)
  })
})
