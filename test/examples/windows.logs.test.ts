import { execFile } from 'node:child_process'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { readFlights } from '../../examples/01-flights/data.ts'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { startCluster } from '../support/kafka/cluster.ts'
import { canRunLocalKafka } from '../support/kafka/java.ts'
import { tempFolder } from '../support/temp.ts'
import { onKafka } from '../support/world.ts'

async function runExample(flags: string[]) {
  const cwd = fileURLToPath(new URL('../..', import.meta.url))
  const running = promisify(execFile)(process.execPath, ['--import', 'tsx', 'examples/05-windows/main.ts', ...flags], {
    cwd,
  })
  onTestFinished(() => void running.child.kill('SIGKILL'))
  return running
}

/** A broker of its own: the example's topics have fixed names, which a shared broker may already hold. */
async function logFlags() {
  if (!onKafka) return []
  const cluster = await startCluster()
  onTestFinished(() => cluster.close())
  return ['--brokers', cluster.addresses.join()]
}

function daysInTheFile() {
  const days = new Map()
  for (const { origin, date, delay } of readFlights()) {
    const day = `${origin} ${date.slice(0, 10).replaceAll('/', '-')}`
    const [flights, minutes] = days.get(day) ?? [0, 0]
    days.set(day, [flights + 1, minutes + delay])
  }
  return days
}

const daysIn = (rows) =>
  new Map(rows.map((row) => [`${row.key} ${row.window_start.slice(0, 10)}`, [row.flights, row.delay_minutes]]))

test.skipIf((onKafka && !canRunLocalKafka('the windows example on Kafka')) || !haveDeltaRs())(
  'the windows example gives 6,901 days that sum to 20,000, also when run again without its stores',
  async () => {
    const dataDir = tempFolder()
    const flags = [...(await logFlags()), '--data-dir', dataDir]
    for (const loading of ['Loading 20,000 flights', 'Loading 0 flights']) {
      const { stdout, stderr } = await runExample(flags)
      expect(stdout).toContain(`${loading}\n6,901 daily windows hold 20,000 flights`)
      expect(stdout.match(/2001-03-0\d {2}\d+ flights/g)).toHaveLength(7)
      expect(stderr).not.toContain('too late')
      rmSync(join(dataDir, 'stores'), { recursive: true })
    }

    const wanted = daysInTheFile()
    const rows = await readWithDeltaRs(join(dataDir, 'delta', 'days'))
    expect(Object.keys(rows[0])).toEqual(['key', 'window_start', 'window_end', 'flights', 'delay_minutes'])
    expect(rows).toHaveLength(6901)
    expect(rows.reduce((sum, row) => sum + row.flights, 0)).toBe(20_000)
    expect(daysIn(rows)).toEqual(wanted)

    // Nothing comes after the last day to close it.
    const closed = new Map([...wanted].filter(([day]) => !day.endsWith('2001-03-31')))
    const history = await readWithDeltaRs(join(dataDir, 'delta', 'closed-days'))
    expect(history).toHaveLength(closed.size)
    expect(daysIn(history)).toEqual(closed)
  },
  240_000,
)
