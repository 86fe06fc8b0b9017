import { connect } from 'node:net'
import { kafkaLog } from '@millrace/kafka'
import { onTestFinished } from 'vitest'
import { KafkaProxy } from '../../../../test/support/kafka/proxy.ts'

export { asAdmin, otherProducer } from './other-client.ts'

/** A Log that closes with the test. `lines` is what it has logged. */
export function newLog(config, whenFinished = onTestFinished) {
  const lines = []
  const note = (level) => (fields, message) => lines.push({ level, message, fields })
  const log = kafkaLog(config, { debug: note('debug'), info: note('info'), warn: note('warn'), error: note('error') })
  whenFinished(() => log.close())
  return Object.assign(log, { lines })
}

/** A Log that reaches a lone broker through a proxy of its own, so that faults strike it alone. */
export async function proxiedLog(brokers, config = {}) {
  const proxy = await KafkaProxy.start(brokers[0])
  onTestFinished(() => proxy.close())
  const [host, port] = proxy.address.split(':')
  const socketFactory = ({ onConnect }) => connect({ host, port: Number(port) }, onConnect)
  return { log: newLog({ brokers, socketFactory, ...config }), proxy }
}

/** Shows whether a promise has settled, and keeps its rejection from counting as unhandled. */
export function watch(promise) {
  const watched = { promise, settled: false }
  const settle = () => {
    watched.settled = true
  }
  promise.then(settle, settle)
  return watched
}
