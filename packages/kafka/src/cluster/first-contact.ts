import { MillraceError } from '#core'
import { type Address, addressOf, bootstrapAddresses } from '../config.ts'
import { Lifetime, sleep, unlessAborted } from '../lifetime.ts'
import { Metadata } from '../protocol/cluster-apis.ts'
import { PassingFault } from '../protocol/faults.ts'
import type { Cluster } from './cluster.ts'
import { metadataRequest } from './topology.ts'

const PATIENCE_MS = 3000
const PAUSE_MS = 250

/** Proves the addresses and credentials: a configured broker answers, and so does one that it advertises. */
export async function makeFirstContact(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS
  for (;;) {
    try {
      return await reachAdvertised(cluster, signal)
    } catch (fault) {
      if (!(fault instanceof PassingFault)) throw fault
      if (Date.now() > deadline) throw fault.final ?? new MillraceError('CONNECTION_FAILED', fault.message)
    }
    await sleep(PAUSE_MS, signal)
  }
}

async function reachAdvertised(cluster: Cluster, signal: AbortSignal): Promise<void> {
  const configured = await unlessAborted(bootstrapAddresses(cluster.settings), signal)
  const first = await firstToAnswer(cluster, configured, signal)
  if (first.advertised.length === 0) throw new PassingFault(`${first.address} knows of no live broker. See its log.`)
  if (first.advertised.includes(first.address)) return cluster.prefer(first.address)
  try {
    cluster.prefer((await firstToAnswer(cluster, first.advertised, signal)).address)
  } catch (fault) {
    if (!(fault instanceof PassingFault)) throw fault
    throw new PassingFault(
      `${first.address} answers, but sends clients to ${first.advertised.join(', ')}. ${fault.message} Check the brokers' advertised.listeners.`,
    )
  }
}

async function firstToAnswer(cluster: Cluster, addresses: Address[], signal: AbortSignal) {
  const race = new Lifetime(signal)
  const ask = async (address: Address) => {
    const { brokers } = await cluster.pool.send(address, Metadata, metadataRequest([]), race.signal)
    return { address, advertised: brokers.map(addressOf) }
  }
  try {
    return await Promise.any(addresses.map(ask))
  } catch (all) {
    const { errors } = all as AggregateError
    throw errors.find((error) => !(error instanceof PassingFault)) ?? errors[0]
  } finally {
    race.close('race')
  }
}
