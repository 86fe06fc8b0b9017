// One mirror, loaded and then changed commit by commit. It is a process of its own, so that no run warms another.
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { silentLogger } from '@millrace/core'
import { openLog } from '@millrace/delta/internal'
import { codec, createApp, stream } from 'millrace'
import { DeltaTable } from 'millrace/delta'
import { deltaSink } from 'millrace/sink'

export interface Setting {
  keys: number
  changes: number
  commits: number
  partitions: number
  deletionVectors: boolean
}

export interface Sample {
  wall: number
  cpu: number
  files: number
  /** Of all rows in the live files. */
  deletedShare: number
}

type Cost = Pick<Sample, 'wall' | 'cpu'> & { version: number }

/** Short, since the wait for the next look counts as part of the commit. */
const POLL_MS = 5
const LOAD_ROWS = 100_000
const CHECKPOINT_INTERVAL = { true: 100, false: 10 }

const { keys, changes, commits, partitions, deletionVectors }: Setting = JSON.parse(process.argv[2])
const folder = mkdtempSync(join(tmpdir(), 'millrace-bench-'))
const location = join(folder, 'lake')
/** The commit that last changed each key. */
const rounds = new Uint32Array(keys)

const scramble = (n: number) => Math.imul(n ^ (n >>> 15), 0x9e3779b1) >>> 0
const keyOf = (id: number) => `account-${id}`
function accountOf(id: number, round: number) {
  const noise = scramble(scramble(id) + round)
  const owner = `owner ${scramble(id).toString(36)}`
  return { id, round, owner, city: `city ${noise % 500}`, balance: (noise % 10_000_000) / 100 }
}

let seed = 1
/** Distinct, and uniformly random. */
function pickKeys(): Set<number> {
  const picked = new Set<number>()
  while (picked.size < changes) {
    seed = (seed * 48_271) % 2_147_483_647
    picked.add(seed % keys)
  }
  return picked
}

// A stream, because the embedded log would compact a table's topic on this process's time.
const accounts = stream('accounts', codec.json<ReturnType<typeof accountOf>>(), { partitions })
const logger = { ...silentLogger, warn: (fields: object, message: string) => console.error(message, fields) }
const app = createApp({ dataDir: join(folder, 'data'), logger })
const emitter = app.emitter(accounts)
const schema = { id: 'long', round: 'long', owner: 'string', city: 'string', balance: 'double' }
app.processor(deltaSink(accounts, { location, mode: 'mirror', schema, deletionVectors, flushIntervalMs: 3_600_000 }))
let version = 0
app.on('sinkCommit', (commit) => {
  version = commit.version
})
const counts = () => app.status().processors[0].counts

function isCheckpointed(): boolean {
  const hint = join(location, '_delta_log', '_last_checkpoint')
  const last = existsSync(hint) ? JSON.parse(readFileSync(hint, 'utf8')).version : 0
  return version - last < CHECKPOINT_INTERVAL[`${deletionVectors}`]
}

/** The clock runs until the background work that the commit set off has ended too. */
async function commit(ids: Iterable<number>, round: number): Promise<{ wall: number; cpu: number }> {
  await Promise.all(
    Array.from(ids, (id) => {
      rounds[id] = round
      return emitter.emit(keyOf(id), accountOf(id, round))
    }),
  )
  const [cpu, start, before] = [process.cpuUsage(), performance.now(), counts().commits]
  await app.drain()
  while (counts().merging > 0 || !isCheckpointed()) {
    if (counts().maintenanceFailures > 0) throw new Error(`Maintenance failed in round ${round}.`)
    await delay(POLL_MS)
  }
  const { user, system } = process.cpuUsage(cpu)
  if (counts().commits !== before + 1) throw new Error(`Round ${round} took ${counts().commits - before} commits.`)
  return { wall: performance.now() - start, cpu: (user + system) / 1000 }
}

/** Afterwards, because a second copy of the log in this process would add to the cost of collecting garbage. */
async function withFiles(costs: Cost[]): Promise<Sample[]> {
  const log = await openLog(location)
  let snapshot = await log.snapshotAt(costs[0].version)
  const samples: Sample[] = []
  for (const { version, ...cost } of costs) {
    while (snapshot.version < version) snapshot = snapshot.after(await log.commitAt(snapshot.version + 1))
    const files = snapshot.files()
    const deleted = files.reduce((rows, file) => rows + (file.deletionVector?.cardinality ?? 0), 0)
    samples.push({ ...cost, files: files.length, deletedShare: deleted / (deleted + keys) })
  }
  return samples
}

async function checkRows(): Promise<void> {
  const seen = new Uint8Array(keys)
  for await (const row of (await DeltaTable.open(location)).scan()) {
    const id = Number(row.id)
    const { round, owner, city, balance } = accountOf(id, rounds[id])
    const isRight = Number(row.round) === round && row.owner === owner && row.city === city && row.balance === balance
    if (!isRight || row.key !== keyOf(id) || seen[id]++ > 0)
      throw new Error(`The row of ${row.key} is wrong or double.`)
  }
  if (seen.includes(0)) throw new Error(`The table lacks ${keyOf(seen.indexOf(0))}.`)
}

try {
  await app.start()
  for (let first = 0; first < keys; first += LOAD_ROWS) {
    const ids = Array.from({ length: Math.min(LOAD_ROWS, keys - first) }, (_, at) => first + at)
    await commit(ids, 0)
  }
  const costs: Cost[] = []
  for (let round = 1; round <= commits; round++) costs.push({ ...(await commit(pickKeys(), round)), version })
  await app.stop()
  const samples = await withFiles(costs)
  await checkRows()
  console.log(JSON.stringify(samples))
} finally {
  await app.stop().catch(() => {})
  rmSync(folder, { recursive: true, force: true })
}
