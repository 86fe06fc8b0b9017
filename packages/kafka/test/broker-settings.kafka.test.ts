import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { batchOf, newTopic, PLAIN, valuesIn } from '../../../test/contracts/log-support.ts'
import { startCluster } from '../../../test/support/kafka/cluster.ts'
import { canRunLocalKafka } from '../../../test/support/kafka/java.ts'
import { until } from '../../../test/support/until.ts'
import { proxiedLog } from './support/clients.ts'
import { startJudge } from './support/judge.ts'
import { transactionFaults } from './support/transactions.contract.ts'

describe.skipIf(!canRunLocalKafka('the tests on a broker with other settings'))('on a broker with', () => {
  let cluster
  beforeAll(async () => {
    cluster = await startCluster({
      formatArguments: ['--feature', 'transaction.version=1'],
      settings: { 'producer.id.expiration.check.interval.ms': 100 },
    })
  })
  afterAll(() => cluster?.close())

  describe('transaction protocol version 1, a transaction', () => transactionFaults(1, () => cluster.addresses))

  describe('a short memory of producers, a producer', () => {
    // The broker dates a producer by its records, and forgets it after a day.
    const old = (place, value) => batchOf(place, [['k', value, { timestamp: Date.UTC(2001, 0, 1) }]])
    const settings = { 'retention.ms': '-1' }

    it('does not double a batch whose reply is lost', async () => {
      const { log, proxy } = await proxiedLog(cluster.addresses)
      const [place] = await newTopic(log, { settings })
      const producer = log.producer(PLAIN)
      const java = await startJudge()
      onTestFinished(java.close)
      const question = { ...place, brokers: cluster.addresses.join() }
      const forgotten = () =>
        until('the broker to forget', async () => (await java.ask('countProducers', question)).count === 0)
      for (const [offset, value] of ['first', 'second'].entries()) {
        const reply = proxy.holdReply('Produce')
        const sending = producer.send(old(place, value))
        await reply
        await forgotten()
        ;(await reply).drop()
        expect(await sending).toBe(offset)
      }
      await forgotten()
      await Promise.all([proxy.dropRequest('Produce'), producer.send(old(place, 'third'))])
      expect(await valuesIn(log, place)).toEqual(['first', 'second', 'third'])
    })
  })
})
