// One instance of a group whose keys each tick a number of times on the wall clock.
import { codec, createApp, group, stream } from 'millrace'

const { brokers, name, dataDir, instanceId } = JSON.parse(process.argv[2])
const ticks = stream(`${name}-ticks`, codec.json<number[]>())
const options = { table: codec.json<number>(), timers: { tick: codec.json<number>() }, outputs: [ticks], standbys: 1 }
const ticking = group(name, options)
  .on(stream(`${name}-starts`, codec.json<number>()), (ctx, left) => {
    if (left > 0) ctx.setTimer('tick', ctx.now, 0)
    else ctx.setValue(-(ctx.value() ?? 0))
  })
  .onTimer('tick', (ctx, payload) => {
    const count = ctx.value() ?? 0
    if (count < 0) return ctx.emit(ticks, ctx.key, [])
    ctx.setValue(count + 1)
    ctx.emit(ticks, ctx.key, [payload, count])
    ctx.setTimer('tick', ctx.now + 20, payload + 1)
  })

const app = createApp({
  kafka: { brokers },
  dataDir,
  instanceId,
  partitions: 4,
  sessionTimeoutMs: 6000,
  logger: 'error',
})
app.processor(ticking)
setInterval(() => console.log(JSON.stringify(app.status().processors[0] ?? {})), 20).unref()
await app.run()
