import { readFileSync, writeFileSync } from 'node:fs'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { batchOf, newTopic, PLAIN, unique } from '../../../test/contracts/log-support.ts'
import { startCluster } from '../../../test/support/kafka/cluster.ts'
import { canRunLocalKafka } from '../../../test/support/kafka/java.ts'
import { KafkaProxy } from '../../../test/support/kafka/proxy.ts'
import { until } from '../../../test/support/until.ts'
import { asAdmin, newLog } from './support/clients.ts'
import { member } from './support/members.ts'

// Such a broker never learns that it was deposed, and answers from what it knew.
describe.skipIf(!canRunLocalKafka('the tests of an isolated broker'))('a broker cut off from its controller', () => {
  const closers = []
  let cluster
  let toController
  /** Broker 2 led this partition and coordinated this group, and both have moved on without it. */
  let place
  let group
  /** Clients that used broker 2 before it was cut off. */
  let heir
  let misled

  const logAt = (nodeId, config = {}) =>
    newLog({ brokers: [cluster.addresses[nodeId - 1]], ...config }, (close) => closers.push(close))

  async function partitionsOf(topic) {
    const { topics } = await asAdmin([cluster.addresses[0]], (admin) => admin.fetchTopicMetadata({ topics: [topic] }))
    return topics[0].partitions
  }

  const ledBySecond = async (topic) => (await partitionsOf(topic)).find(({ leader }) => leader === 2)?.partitionId

  /** Lets broker 2 reach the controller only through a proxy. */
  async function rerouteSecondBroker() {
    const [, broker] = cluster.brokers
    const file = broker.logFile.replace(/log$/, 'properties')
    const settings = readFileSync(file, 'utf8')
    const [, controller] = settings.match(/voters=1@(.*)/)
    toController = await KafkaProxy.start(controller)
    writeFileSync(file, settings.replace(controller, toController.address))
    await broker.restart()
  }

  async function commitAndLeave(log, offset) {
    const joined = member(log, [place], { group })
    await (await joined.lease()).commitOffsets([{ ...place, offset }])
    await joined.membership.close({ leave: true })
  }

  beforeAll(async () => {
    cluster = await startCluster({ brokers: 2 })
    await rerouteSecondBroker()
    heir = logAt(1)
    misled = logAt(2, { requestTimeout: 3000 })
    const places = await newTopic(heir, { partitions: 2 })
    await heir.committedOffsets('creates-the-offsets-topic', places)
    place = places[await ledBySecond(places[0].topic)]
    group = groupIn(await ledBySecond('__consumer_offsets'))
    await commitAndLeave(logAt(1), 1)
    await Promise.all([heir.committedOffsets(group, [place]), heir.highWatermarks([place])])
    await misled.highWatermarks([place])

    toController.refusing = true
    toController.cut()
    await until('the leader to move', async () => (await ledBySecond(place.topic)) === undefined)
    const owner = logAt(1)
    await owner.producer(PLAIN).send(batchOf(place, [['k', 'v']]))
    await commitAndLeave(owner, 2)
  }, 300_000)

  afterAll(async () => {
    await Promise.all(closers.map((close) => close()))
    await cluster?.close()
    await toController?.close()
  })

  it('gives a takeover neither its old offsets nor its old high watermark', async () => {
    await member(heir, [place], { group }).lease()
    expect([await heir.committedOffsets(group, [place]), await heir.highWatermarks([place])]).toEqual([[2], [1]])
  })

  it('does not keep a client that asks it for metadata from finding the new leader', async () => {
    await until('the newer record', async () => {
      await misled.describeTopics([place.topic])
      return (await misled.highWatermarks([place]))[0] === 1
    })
    expect(await misled.producer(PLAIN).send(batchOf(place, [['k', 'w']]))).toBe(1)
  })
})

/** A new group's name that falls in this one of the two partitions of __consumer_offsets. */
function groupIn(partition) {
  for (;;) {
    const name = unique('group')
    // Java's string hash is odd when the sum of the characters is.
    if (Buffer.from(name).reduce((sum, byte) => sum + byte) % 2 === partition) return name
  }
}
