// Whether memory stays flat while every key of a table ten times the cache is read and written, pass after pass.
import { loadavg } from 'node:os'
import { parseArgs } from 'node:util'
import { type CounterStatus, onWorkbench } from '../faults/workbench.ts'
import { until } from '../support/until.ts'

const MIB = 2 ** 20
const VALUE_BYTES = 500
const SAMPLE_EVERY_MS = 100
/** The peak of the later passes may exceed that of the earlier ones by this share. */
const TOLERANCE = 0.15

const text = (fallback: string) => ({ type: 'string', default: fallback }) as const
const { values } = parseArgs({ options: { 'cache-mib': text('64'), times: text('10'), passes: text('6') } })
const [cacheMib, times, passes] = [values['cache-mib'], values.times, values.passes].map(Number)
const keys = Math.ceil((cacheMib * MIB * times) / VALUE_BYTES)

const mib = (bytes: number) => Math.round(bytes / MIB)

await onWorkbench({}, async ({ start }) => {
  const settings = { cacheBytes: cacheMib * MIB }
  const config = { settings, valueBytes: VALUE_BYTES, reportEveryMs: SAMPLE_EVERY_MS }
  const counter = start<CounterStatus>('counter', 'counter', config)
  await until('the counter to run', () => counter.status?.state === 'running')
  const ticker = start('ticker', 'ticker', { keys })
  console.log(`${keys} keys, ${mib(keys * VALUE_BYTES)} MiB of values, ${cacheMib} MiB of cache. Sizes are in MiB.`)

  const results = []
  for (let pass = 1; pass <= passes; pass++) {
    const samples: CounterStatus[] = []
    const sampler = setInterval(() => counter.status && samples.push(counter.status), SAMPLE_EVERY_MS)
    const startedAt = performance.now()
    await ticker.ask('round')
    const { processed, miscounts } = await counter.ask<{ processed: number; miscounts: number }>('drain')
    clearInterval(sampler)
    if (processed < pass * keys || miscounts > 0) throw new Error(`${processed} processed, ${miscounts} miscounted`)

    const sorted = (measure: (status: CounterStatus) => number) => samples.map(measure).sort((a, b) => a - b)
    const median = (measure: (status: CounterStatus) => number) => mib(sorted(measure)[samples.length >> 1])
    const peak = (measure: (status: CounterStatus) => number) => mib(sorted(measure)[samples.length - 1])
    const result = {
      pass,
      seconds: Math.round((performance.now() - startedAt) / 1000),
      rssPeak: peak(({ memory }) => memory.rss),
      ownMedian: median(({ memory }) => memory.own),
      ownPeak: peak(({ memory }) => memory.own),
      heapMedian: median(({ memory }) => memory.heapUsed),
      heapPeak: peak(({ memory }) => memory.heapUsed),
      buffersPeak: peak(({ memory }) => memory.arrayBuffers),
      cachePeak: peak(({ cacheBytes }) => cacheBytes),
      load: Number(loadavg()[0].toFixed(1)),
    }
    console.log(JSON.stringify(result))
    results.push(result)
  }

  console.table(results)
  const half = Math.ceil(passes / 2)
  for (const measure of ['rssPeak', 'ownPeak', 'heapPeak']) {
    const [early, late] = [results.slice(0, half), results.slice(half)].map((part) =>
      Math.max(...part.map((result) => result[measure])),
    )
    const flat = late <= early * (1 + TOLERANCE)
    console.log(
      `${measure}: ${early} MiB in the earlier passes, ${late} MiB in the later: ${flat ? 'flat' : 'GROWING'}`,
    )
    if (!flat) process.exitCode = 1
  }
})
