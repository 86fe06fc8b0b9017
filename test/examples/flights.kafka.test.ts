import { onTestFinished, test } from 'vitest'
import { haveDeltaRs } from '../support/delta-rs.ts'
import { startCluster } from '../support/kafka/cluster.ts'
import { canRunLocalKafka } from '../support/kafka/java.ts'
import { expectFiguresThroughFaults } from './flights.ts'

// On a broker of its own: the example's topics have fixed names, which a shared broker may already hold.
test.skipIf(!canRunLocalKafka('the flights example on Kafka') || !haveDeltaRs())(
  'the flights example on Kafka gives the right figures after kills and deleted stores',
  async () => {
    const cluster = await startCluster()
    onTestFinished(() => cluster.close())
    await expectFiguresThroughFaults(['--brokers', cluster.addresses.join()])
  },
  240_000,
)
