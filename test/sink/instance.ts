// One of several instances of a sink, for tests that kill and pause it.
import { codec, createApp, table } from 'millrace'
import { deltaSink } from 'millrace/sink'

const { brokers, topic, dataDir, sinks } = JSON.parse(process.argv[2])
const app = createApp({ kafka: { brokers }, dataDir, sessionTimeoutMs: 2000, logger: 'error' })
for (const options of sinks) app.processor(deltaSink(table(topic, codec.json()), { ...options, flushIntervalMs: 30 }))
// The test's end closes this pipe, even if the test itself is killed.
process.stdin.on('end', () => process.exit(1)).resume()
setInterval(() => {
  const processors = app.status().processors.map(({ partitions, counts }) => ({ owned: partitions.length, ...counts }))
  process.stdout.write(`${JSON.stringify(processors)}\n`)
}, 50)
await app.run()
