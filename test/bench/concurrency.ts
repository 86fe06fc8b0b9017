// How much faster one partition goes with `concurrency` than without, when its handler waits 10 ms.
import { deepStrictEqual } from 'node:assert'
import { randomUUID } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { loadavg, tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { codec, createApp, group, stream } from 'millrace'

const WAIT_MS = 10
const CONCURRENCY = 256
const TARGET = 100

const text = (fallback: string) => ({ type: 'string', default: fallback }) as const
const { values } = parseArgs({
  options: { records: text('100000'), 'serial-records': text('500'), keys: text('10000'), brokers: text('') },
})
const [records, serialRecords, keys] = [values.records, values['serial-records'], values.keys].map(Number)
const kafka = values.brokers ? { brokers: values.brokers.split(',') } : undefined

/** Keys are drawn at random, so that some records wait for an earlier one of their key. */
function keysOf(count: number): string[] {
  let state = 1
  return Array.from({ length: count }, () => {
    state = (state * 48_271) % 2_147_483_647
    return `key-${state % keys}`
  })
}

/** Comes out otherwise when a record is lost, doubled or out of its key's order. */
const fold = (state: number | undefined, index: number): number => ((state ?? 1) * 31 + index) % 1_000_000_007

/** Records a second, from the first call of the handler until everything is committed. */
async function rate(count: number, concurrency: number | undefined): Promise<number> {
  const name = `bench-${randomUUID()}`
  const input = stream(`${name}-in`, codec.json<number>(), { partitions: 1 })
  const output = stream(`${name}-out`, codec.json<number>(), { partitions: 1 })
  const recordKeys = keysOf(count)
  const dataDir = mkdtempSync(join(tmpdir(), 'millrace-bench-'))
  const withApp = async (wire, use) => {
    const app = createApp({ kafka, dataDir, logger: 'warn' })
    const wired = wire(app)
    await app.start()
    await use(app, wired).finally(() => app.stop())
  }
  let startedAt: number | undefined
  let seconds = 0
  const folding = group(name, { table: codec.json<number>(), outputs: [output], concurrency }).on(
    input,
    async (ctx, index) => {
      startedAt ??= performance.now()
      const state = fold(ctx.value(), index)
      await delay(WAIT_MS)
      ctx.setValue(state)
      ctx.emit(output, ctx.key, state)
    },
  )
  const written: number[] = []
  const stored = new Map<string, number>()
  try {
    await withApp(
      (app) => app.emitter(input),
      (_, emitter) => Promise.all(recordKeys.map((key, index) => emitter.emit(key, index))),
    )
    await withApp(
      (app) => app.processor(folding),
      async (app) => {
        await app.drain()
        seconds = (performance.now() - startedAt) / 1000
      },
    )
    await withApp(
      (app) => {
        app.processor(group(`${name}-check`).on(output, (_, state) => void written.push(state)))
        return app.view(folding.table)
      },
      async (app, view) => {
        await app.drain()
        for await (const { key, value } of view.range()) stored.set(key, value)
      },
    )
  } finally {
    rmSync(dataDir, { recursive: true })
  }

  const expected = new Map<string, number>()
  const outputs = recordKeys.map((key, index) => expected.set(key, fold(expected.get(key), index)).get(key))
  deepStrictEqual(written, outputs)
  deepStrictEqual(stored, expected)
  console.log(`concurrency ${concurrency ?? 'off'}: ${count} records, ${Math.round(count / seconds)} a second, checked`)
  return count / seconds
}

const serial = await rate(serialRecords, undefined)
const ratio = (await rate(records, CONCURRENCY)) / serial
console.log(`${ratio.toFixed(0)} times the serial rate (target ${TARGET}), at a load of ${loadavg()[0].toFixed(1)}`)
if (ratio < TARGET) process.exitCode = 1
