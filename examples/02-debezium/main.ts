import { join } from 'node:path'
import { Command, Option } from 'commander'
import { createApp } from 'millrace'
import { schemaRegistry } from 'millrace/avro'
import type { Format } from './formats.ts'
import { ordersSink } from './orders.ts'
import { replayer } from './replay.ts'

const command = new Command('node --import tsx examples/02-debezium/main.ts')
  .description("Keeps a Delta table of a PostgreSQL table's current rows, from Debezium's change events.")
  .addOption(
    new Option('--format <NAME>', "the events' converter").choices(['json', 'json-envelope', 'avro']).default('json'),
  )
  .option('--registry <URL>', 'the schema registry, for avro')
  .option('--brokers <HOST:PORT>', 'follow the topic on Apache Kafka, in place of replaying recorded events')
  .option('--topic <NAME>', "Debezium's topic for the table", 'shop.public.orders')
  .option('--data-dir <DIR>', 'folder for all data (default: .millrace/debezium-<format>)')
  .parse()
const flags = command.opts<{
  format: Format['name']
  topic: string
  registry?: string
  brokers?: string
  dataDir?: string
}>()

const format: Format =
  flags.format === 'avro'
    ? { name: 'avro', registry: schemaRegistry({ url: flags.registry ?? command.error('avro needs --registry.') }) }
    : { name: flags.format }
const dataDir = flags.dataDir ?? `.millrace/debezium-${format.name}`
const location = join(dataDir, 'delta', 'orders')

const app = createApp({ kafka: flags.brokers ? { brokers: flags.brokers.split(',') } : undefined, dataDir })
app.processor(ordersSink(flags.topic, format, location))

if (flags.brokers) {
  await app.run()
} else {
  const replay = replayer(app, flags.topic, format)
  await app.start()
  const events = await replay()
  await app.drain()
  await app.stop()
  console.log(`Applied ${events} events. To see the rows: npx millrace delta scan ${location}`)
}
