import { defaultSettings, type Logger, type Settings } from '#core'
import type { KafkaConfig } from '#kafka'
import { anInstanceId } from '../../../instance-id.ts'
import type { Environment } from '../command.ts'
import type { Flags } from '../flags.ts'
import { UsageError } from '../usage-error.ts'
import { GivenSettings } from './given-settings.ts'
import { saslOf } from './sasl.ts'
import { tlsOf } from './tls.ts'

export interface Connection {
  readonly kafka: KafkaConfig
  readonly settings: Settings
  readonly instanceId: string | undefined
}

const KIB = 1024
const SECURITY = /^(enable\.)?(ssl|sasl|security)[._]/i

/** Maps librdkafka's settings to ours. One that it cannot honour is an error if it is about security, else a warning. */
export function connectionOf(flags: Flags, env: Environment, logger: Logger): Connection {
  const given = new GivenSettings(flags.kafka_setting ?? [], env)
  const protocol = given.choice('security.protocol', 'plaintext', 'ssl', 'sasl_plaintext', 'sasl_ssl') ?? 'plaintext'
  const kafka: KafkaConfig = {
    brokers: brokersOf(flags.kafka),
    ssl: protocol.endsWith('ssl') ? tlsOf(given) : undefined,
    sasl: protocol.startsWith('sasl') ? saslOf(given) : undefined,
    clientId: given.text('client.id'),
    connectionTimeout: given.number('socket.connection.setup.timeout.ms', 1),
    requestTimeout: given.number('socket.timeout.ms', 1),
  }
  const settings: Settings = {
    ...defaultSettings,
    topics: 'validate',
    sessionTimeoutMs: given.number('session.timeout.ms', 100) ?? defaultSettings.sessionTimeoutMs,
    fetchBytes: fetchBytesOf(given) ?? defaultSettings.fetchBytes,
  }
  const instanceId = given.text('group.instance.id')
  if (instanceId !== undefined && !anInstanceId.test(instanceId)) {
    throw new UsageError('-K group.instance.id takes 1 to 200 letters, digits, dots, dashes and underscores.')
  }

  given.acceptIf('bootstrap.servers', flags.kafka)
  given.acceptIf('group.id', flags.consumer_group ?? '')
  given.acceptIf('auto.offset.reset', flags.auto_offset_reset)
  given.acceptIf('isolation.level', 'read_committed')
  given.acceptIf('enable.auto.commit', 'false')
  given.acceptIf('allow.auto.create.topics', 'false')
  given.acceptIf('api.version.request', 'true')
  const isInUse = (name: string) => {
    if (/^(enable\.)?ssl/i.test(name)) return kafka.ssl !== undefined
    if (/^(enable\.)?sasl/i.test(name)) return kafka.sasl !== undefined && !isOfAnotherMechanism(name, kafka)
    return true
  }
  const refused = given.unread.filter((name) => SECURITY.test(name) && isInUse(name))
  if (refused.length > 0) {
    throw new UsageError(`Cannot honour these security settings: ${refused.join(', ')}. Remove or replace them.`)
  }
  for (const name of given.unread) logger.warn({}, `Cannot honour the Kafka setting ${name}: ${whyIgnored(name)}.`)
  return { kafka, settings, instanceId }
}

const isOfAnotherMechanism = (name: string, { sasl }: KafkaConfig): boolean =>
  (sasl?.mechanism === 'oauthbearer' ? /^sasl\.(kerberos\.|username|password)/ : /sasl\.(kerberos|oauthbearer)\./).test(
    name,
  )

function whyIgnored(name: string): string {
  if (SECURITY.test(name)) return 'security.protocol and sasl.mechanism leave it unused'
  if (name === 'bootstrap.servers') return '--kafka decides'
  if (name === 'group.id') return '--consumer_group decides'
  if (name === 'auto.offset.reset') return '--auto_offset_reset decides'
  if (name === 'isolation.level') return 'only committed messages are read'
  return 'it is unknown or has no counterpart here, and is ignored'
}

/** librdkafka also takes an address with no port, and one with its protocol before it. */
function brokersOf(list: string): string[] {
  const entries = list.split(/[\s,]+/).filter(Boolean)
  const addresses = entries.map((entry) => entry.replace(/^(plaintext|ssl|sasl_plaintext|sasl_ssl):\/\//i, ''))
  if (addresses.length === 0 || !addresses.every((each) => /^([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/i.test(each))) {
    throw new UsageError('--kafka takes host:port addresses with commas between them.')
  }
  return addresses.map((address) => (/:\d+$/.test(address) ? address : `${address}:9092`))
}

/** One budget bounds both a fetch and what waits after it. A batch that is larger still gets through. */
function fetchBytesOf(given: GivenSettings): number | undefined {
  const queued = given.number('queued.max.messages.kbytes', 1)
  const fetched = given.number('fetch.max.bytes', 0)
  const bytes = queued === undefined ? fetched : queued * KIB
  return bytes === undefined ? undefined : Math.min(Math.max(bytes, 64 * KIB), 4096 * KIB * KIB)
}
