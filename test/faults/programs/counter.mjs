// A group that counts by key, for the fail-over and memory benchmarks.
import { codec, createApp, group, stream } from 'millrace'
import { config, kafkaOptions, obey, tell } from './parent.mjs'

const ticks = stream('ticks', codec.json())
const padding = (key) => key.repeat(Math.ceil(config.valueBytes / key.length)).slice(0, config.valueBytes)

/** Since the last `watch`: when each partition's first record was handled. */
let firstHandledAt = {}
let miscounts = 0

// A tick says how many its key has had before, so state that is missing or stale shows.
const counter = group('counter', { table: codec.json(), standbys: config.standbys }).on(ticks, (ctx, before) => {
  firstHandledAt[ctx.partition] ??= Date.now()
  const { count, text } = ctx.value() ?? { count: 0, text: padding(ctx.key) }
  if (count !== before) miscounts++
  ctx.setValue({ count: count + 1, text })
})

const app = createApp({ kafka: kafkaOptions(config), dataDir: config.dataDir, ...config.settings })
app.processor(counter)

setInterval(() => {
  const { state, cacheBytes, processors } = app.status()
  tell('status', { state, cacheBytes, ...processors[0], firstHandledAt, miscounts, memory: process.memoryUsage() })
}, config.reportEveryMs)

obey({
  async drain() {
    await app.drain()
    return { miscounts, processed: app.status().processors[0].counts.processed }
  },
  watch() {
    firstHandledAt = {}
  },
})

await app.run()
process.exit(0)
