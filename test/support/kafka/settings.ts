export type BrokerSettings = Record<string, string | number | boolean>

/** Small, quick to start and quick to notice things. */
export function testSettings(brokerCount: number): BrokerSettings {
  const replicas = Math.min(brokerCount, 3)
  const inSync = Math.max(replicas - 1, 1)
  return {
    'auto.create.topics.enable': false,
    'default.replication.factor': replicas,
    'min.insync.replicas': inSync,
    'offsets.topic.num.partitions': brokerCount,
    'offsets.topic.replication.factor': replicas,
    'transaction.state.log.num.partitions': brokerCount,
    'transaction.state.log.replication.factor': replicas,
    'transaction.state.log.min.isr': inSync,
    'transaction.abort.timed.out.transaction.cleanup.interval.ms': 500,
    'group.initial.rebalance.delay.ms': 0,
    'group.min.session.timeout.ms': 500,
    'group.coordinator.threads': 1,
    'group.coordinator.append.linger.ms': 0,
    'log.cleaner.backoff.ms': 500,
    'log.cleaner.dedupe.buffer.size': 8 << 20,
    'log.retention.check.interval.ms': 1000,
    'log.initial.task.delay.ms': 1000,
    'log.segment.delete.delay.ms': 1000,
    'log.index.size.max.bytes': 1 << 20,
    'num.network.threads': 2,
    'num.io.threads': 4,
    'background.threads': 2,
    // A lone broker has no one to fail over to, and a busy machine should not fence it.
    'broker.heartbeat.interval.ms': 500,
    'broker.session.timeout.ms': brokerCount === 1 ? 6000 : 4000,
    'replica.lag.time.max.ms': 5000,
    'replica.fetch.backoff.ms': 100,
  }
}
