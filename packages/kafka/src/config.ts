import type { KafkaConfig } from 'kafkajs'
import { MillraceError, messageOf } from '#core'
import { PassingFault } from './protocol/faults.ts'

const DEFAULT_TIMEOUTS = {
  connectionTimeout: 5000,
  authenticationTimeout: 10_000,
  requestTimeout: 10_000,
  reauthenticationThreshold: 10_000,
}

const LONGEST_TIMEOUT_MS = 2 ** 30

export type Settings = KafkaConfig & typeof DEFAULT_TIMEOUTS & { readonly clientId: string }

/** `host:port`, with an IPv6 host in brackets. */
export type Address = string

export const addressOf = ({ host, port }: { host: string; port: number }): Address =>
  host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`

export function splitAddress(address: Address): { host: string; port: number } {
  const colon = address.lastIndexOf(':')
  return { host: address.slice(0, colon).replace(/^\[|\]$/g, ''), port: Number(address.slice(colon + 1)) }
}

const invalid = (message: string) => new MillraceError('INVALID_ARGUMENT', message)

export function settingsOf(config: KafkaConfig): Settings {
  if (typeof config?.brokers !== 'function') checkAddresses(config?.brokers)
  if (config.sasl && typeof config.sasl.mechanism !== 'string') {
    throw invalid("kafka.sasl needs a mechanism: 'plain', 'scram-sha-256', 'scram-sha-512' or 'oauthbearer'.")
  }
  const timeouts = { ...DEFAULT_TIMEOUTS }
  for (const name of Object.keys(timeouts) as (keyof typeof timeouts)[]) {
    const value = config[name] ?? timeouts[name]
    const least = name === 'reauthenticationThreshold' ? 0 : 1
    if (!(Number.isInteger(value) && value >= least)) {
      throw invalid(`kafka.${name} must be a whole number of milliseconds, ${least} or more.`)
    }
    timeouts[name] = Math.min(value, LONGEST_TIMEOUT_MS)
  }
  return { ...config, ...timeouts, clientId: config.clientId ?? 'millrace' }
}

export async function bootstrapAddresses({ brokers }: Settings): Promise<Address[]> {
  if (typeof brokers !== 'function') return brokers
  let addresses: unknown
  try {
    addresses = await brokers()
  } catch (error) {
    throw new PassingFault(`The kafka.brokers function threw: ${messageOf(error)}.`)
  }
  checkAddresses(addresses)
  return addresses
}

function checkAddresses(addresses: unknown): asserts addresses is Address[] {
  const example = "such as ['localhost:9092']"
  if (!Array.isArray(addresses) || addresses.length === 0) {
    throw invalid(`kafka.brokers must list at least one address, ${example}.`)
  }
  // The entry is not quoted, because a URL may hold a password.
  const wrong = addresses.findIndex((address) => {
    if (typeof address !== 'string' || !/^([\w.-]+|\[[\da-f:.]+\]):\d+$/i.test(address)) return true
    const { port } = splitAddress(address)
    return port < 1 || port > 65_535
  })
  if (wrong >= 0) throw invalid(`kafka.brokers[${wrong}] is not a host and port. Give addresses ${example}.`)
}
