// What an append costs as a table's log grows. Usage: npm run bench:delta -- [--s3] [--commits 6000]
import { mkdtempSync, rmSync } from 'node:fs'
import { loadavg, tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { DeltaTable } from 'millrace/delta'
import { startS3 } from '../support/s3.ts'

const { values } = parseArgs({ options: { s3: { type: 'boolean' }, commits: { type: 'string', default: '6000' } } })
const commits = Number(values.commits)
const WINDOW = 50
const LIMIT = 1.5

const folder = mkdtempSync(join(tmpdir(), 'millrace-bench-'))
const s3 = values.s3 ? await startS3() : undefined
let tables = 0

async function newTable() {
  const table = await DeltaTable.create(s3?.newLocation() ?? join(folder, String(tables++)), {
    schema: { id: 'long', text: 'string' },
    storage: s3?.storage,
  })
  let version = 0
  const append = async () => {
    const rows = Array.from({ length: 10 }, (_, row) => ({ id: version * 10 + row, text: `row ${row}` }))
    const [cpu, start] = [process.cpuUsage(), performance.now()]
    version = (await table.append(rows, { txn: { appId: 'bench', version } })).version
    const { user, system } = process.cpuUsage(cpu)
    return { wall: performance.now() - start, cpu: (user + system) / 1000, checkpoint: version % 10 === 0 }
  }
  const growTo = async (target: number) => {
    while (version < target) await append()
  }
  return { table, append, growTo }
}

const median = (numbers: number[]) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1]

try {
  const old = await newTable()
  for (const mark of new Set([Math.min(5000, commits), commits])) {
    const young = await newTable()
    await old.growTo(mark - WINDOW)
    await young.growTo(100 - WINDOW)
    // The two tables take turns, so that warm-up and the machine's load weigh on both alike.
    const samples = []
    for (let turn = 0; turn < WINDOW * 2; turn++) {
      const youngFirst = turn % 6 < 3
      const pair = [await (youngFirst ? young : old).append(), await (youngFirst ? old : young).append()]
      samples.push(youngFirst ? pair : pair.reverse())
    }
    for (const [checkpoint, measure] of [
      [false, 'wall'],
      [false, 'cpu'],
      [true, 'cpu'],
    ] as const) {
      const [early, late] = [0, 1].map((side) =>
        median(samples.filter((pair) => pair[side].checkpoint === checkpoint).map((pair) => pair[side][measure])),
      )
      const what = `${checkpoint ? 'append with checkpoint' : 'append'}, ${measure}`
      console.log(
        `${what}: ${early.toFixed(2)} ms at 100, ${late.toFixed(2)} ms at ${mark}, ratio ${(late / early).toFixed(2)}`,
      )
      if (!checkpoint && late / early > LIMIT) process.exitCode = 1
    }
  }
  const { rows } = await (await DeltaTable.open(old.table.location, { storage: s3?.storage })).describe()
  if (rows !== (commits + WINDOW) * 10) throw new Error(`The table has ${rows} rows.`)
  console.log(`load average ${loadavg()[0].toFixed(1)}`)
} finally {
  await s3?.stop()
  rmSync(folder, { recursive: true, force: true })
}
