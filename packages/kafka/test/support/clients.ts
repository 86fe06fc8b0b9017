import { connect } from 'node:net'
import { kafkaLog } from '@millrace/kafka'
import { Kafka, logLevel, Partitioners } from 'kafkajs'
import { onTestFinished } from 'vitest'
import { KafkaProxy } from '../../../../test/support/kafka/proxy.ts'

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

const otherClient = (brokers) =>
  new Kafka({
    brokers,
    logLevel: logLevel.NOTHING,
    connectionTimeout: 10_000,
    retry: { initialRetryTime: 10, retries: 12 },
  })

/** Runs administration through kafkajs's public client. */
export async function asAdmin(brokers, work) {
  const admin = otherClient(brokers).admin()
  await admin.connect()
  try {
    return await work(admin)
  } finally {
    await admin.disconnect()
  }
}

/** A kafkajs producer, which can leave a transaction open and abort it. */
export async function otherProducer(brokers, transactionalId) {
  const producer = otherClient(brokers).producer({
    transactionalId,
    createPartitioner: Partitioners.DefaultPartitioner,
  })
  await producer.connect()
  onTestFinished(() => producer.disconnect())
  return producer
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
