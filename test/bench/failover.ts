// How soon a standby resumes the partitions of a killed owner, counted from the broker's log of the member's expiry.
import { readFileSync } from 'node:fs'
import { loadavg } from 'node:os'
import { setTimeout as delay } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import type { Child } from '../faults/child.ts'
import { type CounterStatus, onWorkbench } from '../faults/workbench.ts'
import type { Cluster } from '../support/kafka/cluster.ts'
import { until } from '../support/until.ts'

const TARGET_MS = 1000
const PARTITIONS = 8
const RATE = 2000
const SET_UP_LIMIT_MS = 600_000

const text = (fallback: string) => ({ type: 'string', default: fallback }) as const
const { values } = parseArgs({ options: { keys: text('1000000'), runs: text('7'), brokers: text('3') } })
const [keys, runs, brokers] = [values.keys, values.runs, values.brokers].map(Number)

const jvmArguments = [
  '-Xmx512m',
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '-Dorg.slf4j.simpleLogger.log.org.apache.kafka.coordinator.group=info',
  "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
]

/** The coordinator's lines such as "Member ... in group counter has failed, removing it from the group". */
function expiries({ brokers }: Cluster, instanceId: string): number[] {
  const line = new RegExp(`^(\\S+) .*Member ${instanceId}-\\S+ in group counter has failed`, 'gm')
  return brokers.flatMap(({ logFile }) =>
    [...readFileSync(logFile, 'utf8').matchAll(line)].map(([, at]) => Date.parse(at)),
  )
}

const running = ({ status }: Child<CounterStatus>) =>
  (status?.partitions ?? []).filter(({ state }) => state === 'running').map(({ partition }) => partition)

await onWorkbench({ brokers, jvmArguments }, async ({ cluster, start }) => {
  const startCounter = (name: string) => {
    const settings = { instanceId: name, partitions: PARTITIONS }
    return start<CounterStatus>('counter', name, { settings, standbys: 1, valueBytes: 100, reportEveryMs: 200 })
  }
  const pair = [startCounter('a'), startCounter('b')]
  const isShared = () =>
    pair.every((child) => running(child).length === PARTITIONS / 2 && child.status?.standbys?.length === PARTITIONS / 2)
  await until('the instances to share the partitions', isShared, SET_UP_LIMIT_MS)
  const ticker = start('ticker', 'ticker', { keys })
  await ticker.ask('round')
  await Promise.all(pair.map((child) => child.ask('drain')))
  await ticker.ask('trickle', { rate: RATE })
  console.log(`${keys} keys in ${PARTITIONS} partitions on ${brokers} brokers; up to ${RATE} records a second`)

  const results = []
  for (let run = 0; run < runs; run++) {
    const [owner, standby] = [pair[run % 2], pair[1 - (run % 2)]]
    await until('the instances to share the partitions', isShared, SET_UP_LIMIT_MS)
    // A spell of ordinary work, of a length that moves the kill around the cycles of commits and heartbeats.
    await delay(5000 + Math.random() * 1000)
    await until('the instances to share the partitions', isShared, SET_UP_LIMIT_MS)
    const lost = running(owner)
    await standby.ask('watch')
    const killedAt = Date.now()
    const miscountsOfOwner = owner.status?.miscounts
    await owner.kill()

    const resumedAt = await until('the takeover', () => {
      const times = lost.map((partition) => standby.status?.firstHandledAt[partition] ?? 0)
      return times.every((time) => time > killedAt) && Math.max(...times)
    })
    const noticedAt = await until('the expiry in the log', () =>
      expiries(cluster, owner.name).find((at) => at > killedAt),
    )
    results.push({
      'kill to expiry, ms': noticedAt - killedAt,
      'expiry to resumption, ms': resumedAt - noticedAt,
      partitions: lost.length,
      load: Number(loadavg()[0].toFixed(1)),
    })
    if (miscountsOfOwner !== 0 || standby.status?.miscounts !== 0) throw new Error('A handler read a wrong count')
    pair[run % 2] = startCounter(owner.name)
  }

  console.table(results)
  const times = results.map((result) => result['expiry to resumption, ms']).sort((a, b) => a - b)
  const [median, worst] = [times[times.length >> 1], Math.max(...times)]
  console.log(`Median ${median} ms, worst ${worst} ms. The target is ${TARGET_MS} ms.`)
  if (worst > TARGET_MS) process.exitCode = 1
})
