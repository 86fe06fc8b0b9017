import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { describe, expect, it } from 'vitest'
import {
  batchOf,
  never,
  newTopic,
  PLAIN,
  recordsOf,
  transactional,
  unique,
  valuesIn,
  withCode,
} from '../../../test/contracts/log-support.ts'
import { brokers } from '../../../test/support/kafka/shared-broker.ts'
import { until } from '../../../test/support/until.ts'
import { asAdmin, newLog, proxiedLog, watch } from './support/clients.ts'
import { member } from './support/members.ts'

const one = (place, value) => batchOf(place, [['k', value]])

describe.skipIf(!brokers)('a producer', () => {
  it.each(['dropRequest', 'dropReply'])('writes once, in order, through a %s', async (fault) => {
    const { log, proxy } = await proxiedLog(brokers)
    const [place] = await newTopic(log)
    const producer = log.producer(PLAIN)
    const dropped = proxy[fault]('Produce', { containing: 'second' })
    const values = ['first', 'second', 'third']
    expect(await Promise.all(values.map((value) => producer.send(one(place, value))))).toEqual([0, 1, 2])
    await dropped
    expect(await valuesIn(log, place)).toEqual(values)
  })

  it('is not doubled by a request that arrives after its retry', async () => {
    const { log, proxy } = await proxiedLog(brokers, { requestTimeout: 1000 })
    const [place] = await newTopic(log)
    const producer = log.producer(PLAIN)
    const held = proxy.holdRequest('Produce')
    await producer.send(one(place, 'first'))
    await producer.send(one(place, 'second'))
    await (await held).releaseAndAwaitReply()
    expect(await valuesIn(log, place)).toEqual(['first', 'second'])
  })

  it('does not take a batch for the repeat of one that was written and then refused', async () => {
    const { log, proxy } = await proxiedLog(brokers)
    const [place] = await newTopic(log)
    const producer = log.producer(PLAIN)
    const reply = proxy.holdReply('Produce')
    const refused = watch(producer.send(one(place, 'first')))
    const { frame, release } = await reply
    const POLICY_VIOLATION = 44
    frame.writeInt16BE(POLICY_VIOLATION, frame.indexOf(place.topic) + place.topic.length + 5)
    release()
    await expect(refused.promise).rejects.toMatchObject(withCode('BROKER_REFUSED'))
    expect(await producer.send(one(place, 'second'))).toBe(1)
  })

  it('reports a topic that is deleted under it', async () => {
    const log = newLog({ brokers })
    const [place] = await newTopic(log)
    const producer = log.producer(PLAIN)
    await producer.send(one(place, 'first'))
    await asAdmin(brokers, (admin) => admin.deleteTopics({ topics: [place.topic] }))
    const failure = await until('a refusal', () =>
      producer.send(one(place, 'more')).then(
        () => undefined,
        (error) => error,
      ),
    )
    expect(failure).toMatchObject(withCode('TOPIC_GONE', { place: { topic: place.topic } }))
  })
})

describe.skipIf(!brokers)('an outage', () => {
  it('in which bytes vanish is noticed, logged once, and survived', async () => {
    const { log, proxy } = await proxiedLog(brokers, { requestTimeout: 1000, connectionTimeout: 1000 })
    const [place] = await newTopic(log)
    const [producer, reader] = [log.producer(PLAIN), log.reader({ maxBytes: 1000 })]
    await producer.send(one(place, 'before'))
    proxy.swallowing = true
    const [sending, reading] = [
      watch(producer.send(one(place, 'during'))),
      watch(reader.fetch({ ...place, offset: 1 }, never)),
    ]
    const lookups = proxy.connections
    await until('a warning, and more attempts', () => log.lines.length > 0 && proxy.connections > lookups + 3)
    expect([sending.settled, reading.settled]).toEqual([false, false])
    expect(log.lines).toMatchObject([
      { level: 'warn', message: expect.stringMatching(/did not answer .* Still trying/) },
    ])

    proxy.heal()
    expect(await sending.promise).toBe(1)
    await reading.promise
    expect(recordsOf(await reader.fetch({ ...place, offset: 1 }, never))).toMatchObject([{ value: 'during' }])
    expect(log.lines.map(({ level }) => level)).toEqual(['warn', 'info'])
  })

  it('is over for a quiet partition at the first answer, although its caller would wait on', async () => {
    const { log, proxy } = await proxiedLog(brokers, { requestTimeout: 1000, connectionTimeout: 1000 })
    const [place] = await newTopic(log)
    const reader = log.reader({ maxBytes: 1000 })
    // A new partition refuses fetches until its leader is ready, and a refusal ends a quiet wait.
    await reader.fetch({ ...place, offset: 0 }, never)
    let polls = 0
    const reading = reader.fetch({ ...place, offset: 0 }, never, () => ++polls > 0)
    await until('a poll that finds nothing', () => polls > 0)
    proxy.swallowing = true
    await until('a warning', () => log.lines.length > 0)

    proxy.heal()
    expect(await reading).toMatchObject({ batches: [], nextOffset: 0 })
    expect(log.lines.map(({ level }) => level)).toEqual(['warn', 'info'])
  })

  it('does not hold up close, or a call whose signal aborts', async () => {
    const { log, proxy } = await proxiedLog(brokers, { requestTimeout: 600_000, connectionTimeout: 600_000 })
    const places = await newTopic(log)
    const [place] = places
    const [joined, writer] = [member(log, places), await transactional(log)]
    const lease = await joined.lease()
    proxy.swallowing = true
    const controller = new AbortController()
    const aborted = watch(log.highWatermarks(places, controller.signal))
    const calls = [
      log.producer(PLAIN).send(one(place, 'v')),
      log.reader({ maxBytes: 1000 }).fetch({ ...place, offset: 0 }, never),
      log.describeTopics([place.topic]),
      log.committedOffsets(joined.group, places),
      log.createTopic({ name: unique('never'), partitions: 1, settings: {} }),
      log.fence(unique('never')),
      log.connect(),
    ].map(watch)
    const commit = watch(writer.commit({ batches: [one(place, 'v')], offsets: [{ ...place, offset: 1 }], lease }))
    const before = proxy.connections
    await until('the calls to hang', () => proxy.connections > before)

    controller.abort('enough')
    await expect(aborted.promise).rejects.toBe('enough')
    await writer.close()
    await joined.membership.close({ leave: true })
    await log.close()
    for (const { promise } of [...calls, commit]) await expect(promise).rejects.toMatchObject(withCode('INVALID_STATE'))
    await until('every socket to close', () => proxy.openSockets === 0)
  })

  it('leaves nothing running after close', async () => {
    const program = `
      import { silentLogger } from '@millrace/core'
      import { kafkaLog } from '@millrace/kafka'
      const log = kafkaLog({ brokers: ${JSON.stringify(brokers)} }, silentLogger)
      const topic = '${unique('exit')}'
      await log.createTopic({ name: topic, partitions: 1, settings: {} })
      const [{ id }] = await log.describeTopics([topic])
      log.reader({ maxBytes: 1 }).fetch({ topic, topicId: id, partition: 0, offset: 0 }, new AbortController().signal).catch(() => {})
      await new Promise((onAssignment, onError) => log.joinGroup({
        group: topic, topics: [topic], instanceId: 'a', sessionTimeoutMs: 10000, onAssignment, onError, onLost() {},
        subscription: async () => ({ owned: [], data: '' }), assign: () => [{ partitions: [0], data: '' }],
      }))
      log.connect().catch(() => {})
      await log.close()
      setTimeout(() => { console.log(process.getActiveResourcesInfo()); process.exit(1) }, 3000).unref()`
    const run = promisify(execFile)(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', program])
    expect(await run).toEqual({ stdout: '', stderr: '' })
  })
})
