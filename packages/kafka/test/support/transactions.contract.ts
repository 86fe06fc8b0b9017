import { randomBytes } from 'node:crypto'
import { expect, it } from 'vitest'
import { batchOf, newTopic, PLAIN, unique, valuesIn, withCode } from '../../../../test/contracts/log-support.ts'
import { until } from '../../../../test/support/until.ts'
import { asAdmin, newLog, proxiedLog, watch } from './clients.ts'
import { member } from './members.ts'

const INTERRUPTED = withCode('COMMIT_INTERRUPTED')

/** Faults in transactions, for a broker with either version of the transaction protocol. */
export function transactionFaults(version: 1 | 2, brokers: () => string[]) {
  async function setUp({ timeoutMs = 60_000, sessionTimeoutMs = 20_000, config = {} } = {}) {
    const direct = newLog({ brokers: brokers() })
    const { log, proxy } = await proxiedLog(brokers(), config)
    const places = await newTopic(direct, { partitions: 2, settings: { 'max.message.bytes': '5000' } })
    const [out] = places
    const joined = member(log, places, { instanceId: 'a', sessionTimeoutMs })
    const lease = await joined.lease()
    const transactionalId = unique('transactions')
    const producer = await log.transactionalProducer({ ...PLAIN, transactionalId, timeoutMs })
    const commitBatches = (batches, offset) => producer.commit({ batches, offsets: [{ ...out, offset }], lease })
    const commit = (value, offset) => commitBatches([batchOf(out, [['k', value]])], offset)
    async function outcome() {
      const [offset] = await direct.committedOffsets(joined.group, [out])
      return { offset, values: await valuesIn(direct, out) }
    }
    return { direct, proxy, places, joined, lease, transactionalId, commit, commitBatches, outcome }
  }
  const NOTHING = { offset: undefined, values: [] }

  it('commits back to back, with the requests of its protocol version', async () => {
    const { proxy, commit, outcome } = await setUp()
    const values = Array.from({ length: 20 }, (_, index) => `v${index}`)
    for (const [index, value] of values.entries()) await commit(value, index + 1)
    expect(await outcome()).toEqual({ offset: 20, values })
    expect(proxy.count('AddPartitionsToTxn') > 0).toBe(version === 1)
    expect(proxy.count('AddOffsetsToTxn') > 0).toBe(version === 1)
  })

  const apis = [
    'Produce',
    'TxnOffsetCommit',
    'EndTxn',
    ...(version === 1 ? ['AddPartitionsToTxn', 'AddOffsetsToTxn'] : []),
  ]

  it.each(apis)('commits once through a lost %s request and a lost reply', async (api) => {
    const { proxy, commit, outcome } = await setUp()
    await Promise.all([proxy.dropReply(api), commit('first', 1)])
    await Promise.all([proxy.dropRequest(api), commit('second', 2)])
    await commit('third', 3)
    expect(await outcome()).toEqual({ offset: 3, values: ['first', 'second', 'third'] })
  })

  it('does not let a delayed EndTxn commit half of the next transaction', async () => {
    const { direct, proxy, transactionalId, commit, outcome } = await setUp({ config: { requestTimeout: 1500 } })
    const delayed = proxy.holdRequest('EndTxn')
    await commit('first', 1)
    const offsets = proxy.holdRequest('TxnOffsetCommit')
    const second = watch(commit('half', 2))
    await offsets
    for (let retry = 0; retry < 10; retry++) void proxy.holdRequest('TxnOffsetCommit')
    await (await delayed).releaseAndAwaitReply()
    await direct.fence(transactionalId)
    proxy.heal()
    await expect(second.promise).rejects.toMatchObject(INTERRUPTED)
    expect(await outcome()).toEqual({ offset: 1, values: ['first'] })
  })

  it('does not let delayed offsets land in the next transaction', async () => {
    const { proxy, joined, commit, outcome } = await setUp({ config: { requestTimeout: 1500 } })
    const delayed = proxy.holdRequest('TxnOffsetCommit')
    await commit('first', 1)
    const end = proxy.holdRequest('EndTxn')
    const second = commit('second', 2)
    await end
    await (await delayed).releaseAndAwaitReply()
    ;(await end).release()
    await second
    expect(await outcome()).toEqual({ offset: 2, values: ['first', 'second'] })
    // On Kafka 3 only a new generation keeps them out.
    if (version === 1) expect(joined.led.length).toBeGreaterThan(1)
  })

  it('sends the offsets only after every batch is acknowledged, and holds them back from others until decided', async () => {
    const { direct, proxy, places, joined, commit } = await setUp()
    const [reply, end] = [proxy.holdReply('Produce'), proxy.holdRequest('EndTxn')]
    const committing = commit('v', 1)
    await reply
    const beats = proxy.count('Heartbeat')
    await until('a heartbeat', () => proxy.count('Heartbeat') > beats)
    expect(proxy.count('TxnOffsetCommit')).toBe(0)
    ;(await reply).release()

    await end
    const stable = watch(direct.committedOffsets(joined.group, [places[0]]))
    for (let round = 0; round < 3; round++) await direct.committedOffsets(joined.group, [places[1]])
    expect(stable.settled).toBe(false)
    ;(await end).release()
    await committing
    expect(await stable.promise).toEqual([1])
  })

  it('lets no commit pass a rejected batch', async () => {
    const { proxy, places, commitBatches, outcome } = await setUp()
    const batches = [batchOf(places[0], [['k', 'fits']]), batchOf(places[1], [['k', randomBytes(6000)]])]
    const place = { topic: places[1].topic, partition: 1 }
    await expect(commitBatches(batches, 1)).rejects.toMatchObject(withCode('RECORD_TOO_LARGE', { place }))
    expect(proxy.count('TxnOffsetCommit')).toBe(0)
    expect(await outcome()).toEqual(NOTHING)
  })

  it('reports a deleted input topic instead of retrying its offsets', async () => {
    const { direct, places, commitBatches } = await setUp()
    await asAdmin(brokers(), (admin) => admin.deleteTopics({ topics: [places[0].topic] }))
    await until('the deletion', async () => !(await direct.describeTopics([places[0].topic]))[0])
    await expect(commitBatches([], 1)).rejects.toMatchObject(withCode('TOPIC_GONE'))
  })

  it('is interrupted when the transaction times out', async () => {
    const { proxy, commit, outcome } = await setUp({ timeoutMs: 1000 })
    const end = proxy.holdRequest('EndTxn')
    const committing = watch(commit('late', 1))
    await end
    expect(await outcome()).toEqual(NOTHING)
    ;(await end).release()
    await expect(committing.promise).rejects.toMatchObject(INTERRUPTED)
    expect(await outcome()).toEqual(NOTHING)
  })

  it('goes on under the next generation when the lease survives a rebalance', async () => {
    const { direct, proxy, places, joined, lease, commit, outcome } = await setUp()
    const offsets = proxy.holdRequest('TxnOffsetCommit')
    const committing = commit('v', 1)
    await offsets
    member(direct, places, { group: joined.group, instanceId: 'b' })
    expect(await joined.lease(2)).toBe(lease)
    ;(await offsets).release()
    await committing
    expect(proxy.count('TxnOffsetCommit')).toBeGreaterThan(1)
    expect(await outcome()).toEqual({ offset: 1, values: ['v'] })
  })

  it('is refused by the broker when its member has been expelled and does not know', async () => {
    const { direct, proxy, places, joined, commit, outcome } = await setUp({ sessionTimeoutMs: 2000 })
    const offsets = proxy.holdRequest('TxnOffsetCommit')
    const committing = watch(commit('zombie', 1))
    await offsets
    proxy.refusing = true
    for (let connection = 0; connection < 10; connection++) void proxy.dropRequest('Heartbeat')
    await member(direct, places, { group: joined.group, instanceId: 'b' }).lease(1)
    expect(joined.leases[0].lost).toBe(false)

    ;(await offsets).release()
    await until('the refusal', () => joined.leases[0].lost)
    proxy.heal()
    await expect(committing.promise).rejects.toMatchObject(INTERRUPTED)
    await joined.lease(2)
    expect(proxy.count('TxnOffsetCommit')).toBe(1)
    expect(await outcome()).toEqual(NOTHING)
  })
}
