// Writes one commit to thousands of Delta partitions, and reports the most memory that was alive meanwhile.
import { codec, createApp, stream } from 'millrace'
import { deltaSink } from 'millrace/sink'

const { dataDir, location, values, columns } = JSON.parse(process.argv[2])
const alive = () => {
  globalThis.gc()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return heapUsed + arrayBuffers
}
const source = stream('events', codec.json(), { partitions: 1 })
const schema = { part: 'long', ...Object.fromEntries(Array.from({ length: columns }, (_, at) => [`c${at}`, 'long'])) }
const app = createApp({ dataDir, logger: 'error' })
const emitter = app.emitter(source)
let peak = 0
let calls = 0
const transform = ({ value }) => {
  if (++calls % 500 === 0) peak = Math.max(peak, alive())
  return value
}
app.processor(
  deltaSink(source, {
    location,
    schema,
    transform,
    partitionBy: ['part'],
    flushIntervalMs: 3_600_000,
    maintenance: false,
  }),
)
await app.start()
await Promise.all(Array.from({ length: values }, (_, part) => emitter.emit('k', { part, c0: part })))
const before = alive()
await app.drain()
await app.stop()
process.stdout.write(`${JSON.stringify({ grownBy: peak - before })}\n`)
