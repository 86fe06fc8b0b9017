import { Kafka, logLevel, Partitioners } from 'kafkajs'
import { onTestFinished } from 'vitest'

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
