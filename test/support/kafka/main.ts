import { provideBroker } from './provide.ts'

const broker = await provideBroker()
if (broker === undefined) process.exit(1)

console.log(broker.addresses.join())
console.error('Apache Kafka is ready at that address. Ctrl-C stops it and deletes its data.')
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  process.once(signal, () => broker.close().then(() => process.exit(0)))
}
