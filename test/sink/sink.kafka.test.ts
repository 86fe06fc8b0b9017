import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { silentLogger } from '@millrace/core'
import { kafkaLog } from '@millrace/kafka'
import kafkajs from 'kafkajs'
import { describe, expect, it, onTestFinished } from 'vitest'
import { startChild } from '../support/child.ts'
import { askDeltaRs, haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { tempFolder } from '../support/temp.ts'
import { until } from '../support/until.ts'
import { deadLetterScenarios } from './dead-letter-scenarios.ts'
import { sinkScenarios } from './scenarios.ts'
import { commitAsOutsider, startScenarios } from './start-scenarios.ts'
import {
  changes,
  commitsOf,
  expectRows,
  mirrorOf,
  newStream,
  newTable,
  numbered,
  readTopic,
  rig,
  rowsOf,
  upTo,
} from './support.ts'

const onKafka = { kafka: { brokers } }

async function connected(client) {
  await client.connect()
  onTestFinished(() => (client.disconnect ?? client.close).call(client))
  return client
}

const outsider = () => new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING })

describe.skipIf(!brokers || !haveDeltaRs())('a sink on Kafka', () => {
  sinkScenarios(onKafka)
  startScenarios(onKafka, async ({ source }, offset) =>
    commitAsOutsider(await connected(kafkaLog({ brokers }, silentLogger)), source.name, offset),
  )
  deadLetterScenarios(onKafka, async (_, topic) =>
    readTopic(await connected(kafkaLog({ brokers }, silentLogger)), topic),
  )

  it('shares the chosen partitions evenly, drains without group offsets, and refuses another choice', async () => {
    const source = newStream(undefined, { partitions: 4 })
    const options = { partitions: [0, 2], commitOffsets: false, flushIntervalMs: 50, partitionBy: ['key'] }
    const { start, expectRows } = rig(source, options, { ...onKafka, sessionTimeoutMs: 2000 })
    const join = (sink = {}) => start({ sink, app: { dataDir: tempFolder() } })
    const instances = await Promise.all([join(), join()])
    await until('a partition each', () =>
      instances.every(({ app }) => app.status().processors[0].sink.partitions.length === 1),
    )
    const topic = source.name
    const producer = await connected(
      outsider().producer({ transactionalId: topic, createPartitioner: kafkajs.Partitioners.DefaultPartitioner }),
    )
    // Each ending leaves a marker, and the first comes before there is a table.
    for (const ending of ['abort', 'commit', 'abort']) {
      const transaction = await producer.transaction()
      const messages = upTo(4).map((n) => ({ partition: n, key: `k${n}`, value: JSON.stringify({ n }) }))
      await transaction.send({ topic, messages })
      await transaction[ending]()
      await instances[0].app.drain()
    }
    await expectRows([0, 2].map((n) => ({ key: `k${n}`, n })))
    await expect(join({ partitions: [1] })).rejects.toThrow('differs from sink')
  })

  it.each([
    ['with a table', {}, {}],
    ['without a table', { partitionBy: ['key'] }, {}],
    ['after it resumed', {}, { startAt: 'earliest' }],
  ])(
    "reads a partition that is added later from its start, though it is at 'latest', %s",
    async (_, options, first) => {
      const source = newStream(undefined, { partitions: undefined })
      const { run, expectRows } = rig(source, { ...options, startAt: 'latest' }, { ...onKafka, partitions: 1 })
      const before = first.startAt ? numbered(20, 21) : []
      await run(before, { sink: first })
      const admin = await connected(outsider().admin())
      await admin.createPartitions({ topicPartitions: [{ topic: source.name, count: 2 }] })
      await until(
        'the partitions',
        async () => (await admin.fetchTopicMetadata({ topics: [source.name] })).topics[0].partitions.length === 2,
      )
      await run(numbered(0, 20), { sink: false })
      await run()
      await expectRows(rowsOf([...before, ...numbered(0, 20)]))
    },
  )

  it('refuses an instance that has the name of a running sink but another table, and that sink loses nothing', async () => {
    const source = newStream()
    const [first, second] = [rig(source, {}, onKafka), rig(source, {}, onKafka)]
    const { write } = await first.start()
    await expect(second.start()).rejects.toThrow('is running and writes to another place')
    await write(upTo(30).map((n) => [`k${n}`, { n }]))
    await first.expectRows(upTo(30).map((n) => ({ key: `k${n}`, n })))
  })

  it('does not empty a mirror when the same program starts without its cluster', async () => {
    const { run, failure, expectRows } = rig(newTable(), {}, onKafka)
    await run([['a', { n: 1 }]])
    expect((await failure([], { app: { kafka: undefined } })).message).toContain('on another cluster or log')
    await expectRows([{ key: 'a', n: 1 }])
  })

  it('passes markers and aborted records with no commit to Delta, also once they have left the topic', async () => {
    const setup = rig(newStream(undefined, { partitions: 1 }), {}, onKafka)
    const topic = setup.source.name
    const { app } = await setup.start()
    const producer = await connected(
      outsider().producer({ transactionalId: topic, createPartitioner: kafkajs.Partitioners.DefaultPartitioner }),
    )
    const log = await connected(kafkaLog({ brokers }, silentLogger))
    const place = { topic, partition: 0 }
    const transact = async (n, ending, end) => {
      const transaction = await producer.transaction()
      await transaction.send({ topic, messages: [{ key: 'k', value: JSON.stringify({ n }) }] })
      await transaction[ending]()
      await until('the marker', async () => (await log.highWatermarks([place]))[0] === end)
      await app.drain()
      expect(await log.committedOffsets(topic, [place])).toEqual([end])
    }
    await transact(1, 'commit', 2)
    const commits = commitsOf(setup.location).length
    await transact(2, 'abort', 4)
    await app.stop()
    await log.trim([{ ...place, offset: 4 }])
    await setup.run()
    expect(commitsOf(setup.location)).toHaveLength(commits)
    await setup.run([['k', { n: 3 }]])
    await setup.expectRows([1, 3].map((n) => ({ key: 'k', n })))
  })

  it('rebuilds a mirror and stops an append sink when the topic is created again', async () => {
    const source = newTable()
    const mirror = rig(source, {}, onKafka)
    const append = rig(source, { mode: 'append', name: `${source.name}-append` }, onKafka)
    await mirror.run(changes(0, 100, 50))
    await append.run()
    const admin = await connected(outsider().admin())
    await admin.deleteTopics({ topics: [source.name] })
    await until('the deletion', async () => !(await admin.listTopics()).includes(source.name))
    await mirror.run(changes(1, 200, 10))
    await mirror.expectRows(mirrorOf(changes(1, 200, 10)))
    expect((await append.failure()).message).toContain('deleted and created again')
  })

  it('refuses to go on with a mirror whose topic has gained partitions', async () => {
    const { source, run, failure } = rig(
      newTable(undefined, { partitions: undefined }),
      {},
      { ...onKafka, partitions: 2 },
    )
    await run([['a', { n: 1 }]])
    const admin = await connected(outsider().admin())
    await admin.createPartitions({ topicPartitions: [{ topic: source.name, count: 4 }] })
    await until(
      'the partitions',
      async () => (await admin.fetchTopicMetadata({ topics: [source.name] })).topics[0].partitions.length === 4,
    )
    expect((await failure()).message).toContain('had 2 partitions and has 4')
  })

  it('writes each record and dead letter once, in both modes, while instances are killed, paused and lose their index', async () => {
    const source = newTable(undefined, { partitions: 4, settings: { 'min.compaction.lag.ms': 3_600_000 } })
    const { emit } = await rig(source, {}, onKafka).start({ sink: false })
    const dead = { mirror: { location: tempFolder() }, append: { topic: `${source.name}-dead` } }
    const sinks = ['mirror', 'append'].map((mode) => ({
      mode,
      name: `${source.name}-${mode}`,
      location: tempFolder(),
      schema: { n: 'long' },
      deadLetters: dead[mode],
    }))
    const launch = (dataDir = tempFolder()) => {
      const options = JSON.stringify({ brokers, topic: source.name, dataDir, sinks })
      return { dataDir, ...startChild(new URL('instance.ts', import.meta.url), [options]) }
    }
    const history = []
    let feeding = true
    const feeder = until(
      'the end of the input',
      async () => {
        history.push(changes(history.length, 50, 500))
        await emit([...history.at(-1), [`bad ${history.length}`, { n: 0.5 }]])
        return !feeding
      },
      600_000,
    )
    onTestFinished(() => {
      feeding = false
    })
    /** Waits until both sinks of an instance own `owned` partitions, and have since committed twice more. */
    const working = async ({ reports }, owned) => {
      const from = reports.length
      const owning = () =>
        reports.slice(from).find((both) => both.length === 2 && both.every((sink) => sink.owned === owned))
      const before = await until(`${owned} partitions`, owning)
      await until('commits', () => reports.at(-1).every(({ commits }, at) => commits >= (before[at].commits ?? 0) + 2))
    }

    let [first, second] = [launch(), launch()]
    await Promise.all([working(first, 2), working(second, 2)])
    first.child.kill('SIGSTOP')
    await working(second, 4)
    first.child.kill('SIGCONT')
    await Promise.all([working(first, 2), working(second, 2)])
    await second.kill()
    await askDeltaRs({ op: 'optimize', location: sinks[0].location }).catch(() => 'It may lose to the sink.')
    await working(first, 4)
    second = launch(second.dataDir)
    await working(second, 2)
    await first.kill()
    rmSync(join(first.dataDir, 'stores'), { recursive: true })
    first = launch(first.dataDir)
    await working(first, 2)
    feeding = false
    await feeder

    const log = await connected(kafkaLog({ brokers }, silentLogger))
    const places = upTo(4).map((partition) => ({ topic: source.name, partition }))
    const ends = String(await log.highWatermarks(places))
    for (const { name } of sinks)
      await until('the sinks', async () => String(await log.committedOffsets(name, places)) === ends)
    const bad = history.map((_, round) => `bad ${round + 1}`).sort()
    expect((await readWithDeltaRs(dead.mirror.location)).map(({ key }) => atob(key)).sort()).toEqual(bad)
    expect((await readTopic(log, dead.append.topic)).map(({ key }) => String(key)).sort()).toEqual(bad)
    await expectRows(sinks[0].location, mirrorOf(history.flat()))
    await expectRows(
      sinks[1].location,
      history.flat().map(([key, value]) => ({ key, n: value?.n ?? null })),
    )
  })
})
