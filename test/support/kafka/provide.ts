import { commandWorks } from '../prerequisite.ts'
import { startCluster } from './cluster.ts'
import { canRunLocalKafka, KAFKA_VERSION } from './java.ts'
import { freePort } from './ports.ts'
import { testSettings } from './settings.ts'

export interface ProvidedBroker {
  readonly addresses: string[]
  close(): Promise<void>
}

/** The broker in `KAFKA_BROKERS`, else one in Docker, else one on the local Java. `undefined` when none can be had. */
export async function provideBroker(): Promise<ProvidedBroker | undefined> {
  const given = process.env.KAFKA_BROKERS?.trim()
  if (given) return { addresses: given.split(/\s*,\s*/), close: async () => {} }
  if (commandWorks('docker', 'info')) return startContainer()
  return canRunLocalKafka('the Kafka tests (KAFKA_BROKERS is not set and Docker does not answer)')
    ? startCluster()
    : undefined
}

async function startContainer(): Promise<ProvidedBroker> {
  const { GenericContainer, Wait } = await import('testcontainers')
  // The broker advertises its address before Docker could pick a port, so the port is chosen here.
  const address = { host: '127.0.0.1', port: await freePort() }
  const settings = {
    'node.id': 1,
    'process.roles': 'broker,controller',
    'controller.quorum.voters': '1@localhost:9093',
    'controller.listener.names': 'CONTROLLER',
    'inter.broker.listener.name': 'INTERNAL',
    listeners: 'CLIENT://:9092,CONTROLLER://localhost:9093,INTERNAL://localhost:9094',
    'advertised.listeners': `CLIENT://${address.host}:${address.port},INTERNAL://localhost:9094`,
    'listener.security.protocol.map': 'CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT',
    ...testSettings(1),
  }
  const variables = Object.entries(settings).map(([name, value]) => [
    `KAFKA_${name.toUpperCase().replaceAll('.', '_')}`,
    String(value),
  ])
  class LoopbackContainer extends GenericContainer {
    protected override async beforeContainerCreated(): Promise<void> {
      this.hostConfig.PortBindings = { '9092/tcp': [{ HostIp: address.host, HostPort: String(address.port) }] }
    }
  }
  const container = await new LoopbackContainer(`apache/kafka:${KAFKA_VERSION}`)
    .withEnvironment(Object.fromEntries(variables))
    .withExposedPorts({ container: 9092, host: address.port })
    .withWaitStrategy(Wait.forLogMessage('Kafka Server started'))
    .start()
  return {
    addresses: [`${address.host}:${address.port}`],
    close: async () => {
      await container.stop()
    },
  }
}
