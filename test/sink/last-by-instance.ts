// One of several instances of a sink with last-by tables, for a test that kills and pauses it.
import { codec, createApp, stream } from 'millrace'
import { deltaSink } from 'millrace/sink'
import { eventSink } from './last-by-model.ts'

const { brokers, topic, dataDir, location, byTime, byVersion } = JSON.parse(process.argv[2])
const app = createApp({ kafka: { brokers }, dataDir, partitions: 2, sessionTimeoutMs: 2000, logger: 'error' })
const options = { ...eventSink(byTime, byVersion), location, name: topic, flushIntervalMs: 100 }
app.processor(deltaSink(stream(topic, codec.json()), options))
// The test's end closes this pipe, even if the test itself is killed.
process.stdin.on('end', () => process.exit(1)).resume()
setInterval(() => {
  const processors = app.status().processors.map(({ partitions, counts }) => ({ owned: partitions.length, ...counts }))
  process.stdout.write(`${JSON.stringify(processors)}\n`)
}, 50)
await app.run()
