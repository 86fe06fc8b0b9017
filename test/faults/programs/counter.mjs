// A group that counts by key, for the fail-over and memory benchmarks.
import { randomBytes } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { codec, createApp, group, stream } from 'millrace'
import { config, kafkaOptions, obey, tell } from './parent.mjs'

const ticks = stream('ticks', codec.json())

// Text that does not compress, so that the store is as large as the table.
const noise = randomBytes(1 << 20).toString('base64')
function padding() {
  const start = Math.floor(Math.random() * (noise.length - config.valueBytes))
  return noise.slice(start, start + config.valueBytes)
}

/** LevelDB maps its files, and RSS counts the pages of them that the kernel has cached. Linux tells the two apart. */
function memoryUsage() {
  const usage = process.memoryUsage()
  const status = existsSync('/proc/self/status') ? readFileSync('/proc/self/status', 'utf8') : ''
  return { ...usage, own: Number(/RssAnon:\s*(\d+)/.exec(status)?.[1]) * 1024 || usage.rss }
}

/** Since the last `watch`: when each partition's first record was handled. */
let firstHandledAt = {}
let miscounts = 0

// A tick says how many its key has had before, so state that is missing or stale shows.
const counter = group('counter', { table: codec.json(), standbys: config.standbys }).on(ticks, (ctx, before) => {
  firstHandledAt[ctx.partition] ??= Date.now()
  const { count, text } = ctx.value() ?? { count: 0, text: padding() }
  if (count !== before) miscounts++
  ctx.setValue({ count: count + 1, text })
})

const app = createApp({ kafka: kafkaOptions(config), dataDir: config.dataDir, ...config.settings })
app.processor(counter)

setInterval(() => {
  const { state, cacheBytes, processors } = app.status()
  tell('status', { state, cacheBytes, ...processors[0], firstHandledAt, miscounts, memory: memoryUsage() })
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
