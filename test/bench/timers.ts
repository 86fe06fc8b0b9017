// Whether pending timers slow a group's handlers or sit in memory, and how they fire when all fall due at once.
import { randomUUID } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { loadavg, tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { codec, createApp, group, stream } from 'millrace'
import { startCluster } from '../support/kafka/cluster.ts'

const MIB = 2 ** 20
const HOT_KEYS = 1000
const ROUNDS = 5
const HOUR_MS = 3_600_000
/** Event time starts here, so that no record is too old or too new for the broker. */
const START = Date.now() - 24 * HOUR_MS
const SLOWEST_RATIO = 0.8
/** A timer that stays in memory takes over 100 bytes. */
const MOST_KEPT_BYTES = (timers: number) => 4 * MIB + 4 * timers

const text = (fallback: string) => ({ type: 'string', default: fallback }) as const
const { values } = parseArgs({ options: { timers: text('1000000'), records: text('200000') } })
const [timers, records] = [values.timers, values.records].map(Number)
const collect = globalThis.gc
if (collect === undefined) throw new Error('Run it with npm run bench:timers, which gives node --expose-gc.')

type Command = 'count' | 'move' | 'set'
const eventTimer = { codec: codec.string, clock: 'event' } as const

// On Kafka, since the embedded log's compaction would be counted in the heap.
const cluster = process.env.KAFKA_BROKERS ? undefined : await startCluster()
const brokers = cluster?.addresses ?? String(process.env.KAFKA_BROKERS).split(',')
const root = mkdtempSync(join(tmpdir(), 'millrace-bench-'))
const suffix = randomUUID()

async function open(name: string) {
  const commands = stream(`${name}-commands-${suffix}`, codec.json<Command>())
  const fired = { count: 0, inOrder: true, last: 0, sum: 0 }
  const definition = group(`${name}-${suffix}`, {
    table: codec.json<number>(),
    timers: { pending: eventTimer, hot: eventTimer },
  })
    .on(commands, (ctx, command) => {
      // The times are shuffled, so that the order of firing is not that of setting.
      if (command === 'set')
        return ctx.setTimer('pending', START + HOUR_MS + ((Number(ctx.key) * 7919) % 60_000), ctx.key)
      ctx.setValue((ctx.value() ?? 0) + 1)
      if (command === 'move') ctx.setTimer('hot', START + 10 * HOUR_MS + ctx.offset, ctx.key)
    })
    .onTimer('hot', () => {})
    .onTimer('pending', (ctx, key) => {
      fired.inOrder &&= ctx.timestamp >= fired.last && key === ctx.key
      fired.last = ctx.timestamp
      fired.sum += Number(key)
      fired.count++
    })
  const app = createApp({ kafka: { brokers }, dataDir: join(root, name), partitions: 1, logger: 'warn' })
  const emitter = app.emitter(commands)
  app.processor(definition)
  await app.start()

  /** Gives the records per second, from the first emit to the last commit. */
  async function send(count: number, command: Command, keys = count, timestamp = START): Promise<number> {
    const startedAt = performance.now()
    for (let index = 0; index < count; index++) {
      if (index % 1000 === 0) await emitter.ready()
      emitter.emit(String(index % keys), command, { timestamp })
    }
    await emitter.flush()
    await app.drain()
    return Math.round((count * 1000) / (performance.now() - startedAt))
  }
  return { app, send, fired }
}

function heap(): number {
  collect?.()
  return process.memoryUsage().heapUsed
}

function check(passed: boolean, line: string): void {
  console.log(`${passed ? 'ok    ' : 'FAILED'} ${line}`)
  if (!passed) process.exitCode = 1
}

const mib = (bytes: number) => `${(bytes / MIB).toFixed(1)} MiB`
const median = (numbers: number[]) => numbers.sort((a, b) => a - b)[numbers.length >> 1]

try {
  const empty = await open('empty')
  let full = await open('full')

  /** The two apps take turns, so that a change in the machine's load falls on both. */
  async function compare(when: string): Promise<void> {
    for (const command of ['count', 'move'] as const) {
      const rates: number[][] = [[], []]
      for (let round = 0; round < ROUNDS; round++) {
        for (const [index, { send }] of [empty, full].entries())
          rates[index].push(await send(records, command, HOT_KEYS))
      }
      const [without, beside] = rates.map(median)
      const handler = command === 'count' ? 'counts' : 'counts and moves a timer'
      check(beside >= without * SLOWEST_RATIO, `A handler that ${handler}: ${beside}/s ${when}, ${without}/s without`)
    }
  }

  for (const { send } of [empty, full]) await send(records, 'move', HOT_KEYS)
  const before = heap()
  console.log(`       Set ${timers} timers at ${await full.send(timers, 'set')}/s`)
  const kept = heap() - before
  check(kept < MOST_KEPT_BYTES(timers), `The heap grew by ${mib(kept)}, from ${mib(before)}`)
  await compare(`with ${timers} pending`)

  await full.app.stop()
  rmSync(join(root, 'full', 'stores'), { recursive: true })
  const restoringAt = performance.now()
  full = await open('full')
  console.log(`       Restored them into an empty store in ${((performance.now() - restoringAt) / 1000).toFixed(1)} s`)

  const resting = heap()
  let peak = resting
  const sampler = setInterval(() => (peak = Math.max(peak, heap())), 1000)
  const firingAt = performance.now()
  await full.send(1, 'count', 1, START + 2 * HOUR_MS)
  const seconds = (performance.now() - firingAt) / 1000
  clearInterval(sampler)
  const { count, inOrder, sum } = full.fired
  const once = count === timers && sum === (timers * (timers - 1)) / 2
  check(
    once && inOrder,
    `All due at once: ${count} fired in order in ${seconds.toFixed(1)} s, ${Math.round(count / seconds)}/s`,
  )
  check(peak - resting < 64 * MIB, `Meanwhile the heap grew by at most ${mib(peak - resting)}`)
  await compare('after they have fired')

  await Promise.all([empty.app.stop(), full.app.stop()])
  console.log(`       Load average ${loadavg()[0].toFixed(1)}`)
} finally {
  await cluster?.close()
  rmSync(root, { recursive: true, force: true })
}
