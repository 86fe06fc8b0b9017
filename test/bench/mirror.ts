// What a mirror's commit costs as the table grows and ages. Usage:
// npm run bench:mirror -- [--keys 5000000] [--changes 10000] [--commits 1000] [--window 100] [--partitions 8] [--rewrites 2]
import { execFileSync } from 'node:child_process'
import { loadavg } from 'node:os'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import type { Sample, Setting } from './mirror-run.ts'

const LIMIT = 1.5
const EARLY = 10
const MAX_FILES_PER_PARTITION = 50

const defaults = { keys: 5_000_000, changes: 10_000, commits: 1000, window: 100, partitions: 8, rewrites: 2 }
const options = Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: 'string' } as const]))
const given = Object.entries(parseArgs({ options }).values).map(([name, text]) => [name, Number(text)])
const { keys, changes, commits, window, partitions, rewrites }: typeof defaults = {
  ...defaults,
  ...Object.fromEntries(given),
}
const sizes = [Math.round(keys / 10), keys]
if (!(changes <= sizes[0] && commits >= EARLY && window >= 1)) {
  throw new Error(`Give at least ten times as many --keys as --changes, and at least ${EARLY} --commits.`)
}

function run(setting: Pick<Setting, 'keys' | 'commits' | 'deletionVectors'>): Sample[] {
  const script = fileURLToPath(new URL('mirror-run.ts', import.meta.url))
  const args = [...process.execArgv, script, JSON.stringify({ changes, partitions, ...setting })]
  return JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }))
}

/** Means, since a median would leave out the merges and checkpoints. */
function costOf(samples: Sample[]) {
  const mean = (measure: 'wall' | 'cpu') => samples.reduce((sum, each) => sum + each[measure], 0) / samples.length
  return { wall: mean('wall'), cpu: mean('cpu') }
}

function report(what: string, samples: Sample[]): void {
  const { wall, cpu } = costOf(samples)
  const files = Math.max(...samples.map((each) => each.files))
  const deleted = Math.round(100 * Math.max(...samples.map((each) => each.deletedShare)))
  console.log(
    `  ${what}: ${wall.toFixed(0)} ms wall, ${cpu.toFixed(0)} ms CPU; at most ${files} files, ${deleted}% of rows deleted`,
  )
}

function judge(what: string, samples: Sample[], base: Sample[]): void {
  const [cost, baseCost] = [costOf(samples), costOf(base)]
  const [wall, cpu] = [cost.wall / baseCost.wall, cost.cpu / baseCost.cpu]
  const holds = wall <= LIMIT && cpu <= LIMIT
  console.log(`${what}: ${wall.toFixed(2)} by wall, ${cpu.toFixed(2)} by CPU${holds ? '' : `, MISSES ${LIMIT}`}`)
  if (!holds) process.exitCode = 1
}

const after = (samples: Sample[], count: number) => samples.slice(count, count + window)
const laterHalf = (samples: Sample[]) => samples.slice(samples.length / 2)

console.log(`A commit of ${changes} changed keys in ${partitions} partitions, with its merges and checkpoints.`)
// The small table turns over ten times as fast, so it is as aged as it gets much sooner.
const ages = [Math.max(EARLY, Math.round(commits / 5)), commits]
const [small, large] = sizes.map((size, at) => {
  const samples = run({ keys: size, commits: ages[at] + window, deletionVectors: true })
  console.log(`Deletion vectors, ${size} keys:`)
  const starts = Array.from({ length: Math.floor((ages[at] - EARLY) / window) }, (_, step) => EARLY + step * window)
  for (const count of [...starts, ages[at]]) report(`commits ${count + 1} to ${count + window}`, after(samples, count))
  report(`all after ${EARLY}`, samples.slice(EARLY))
  if (samples.some(({ files }) => files > MAX_FILES_PER_PARTITION * partitions)) {
    console.log(`  MISSES the bound of ${MAX_FILES_PER_PARTITION} files for each partition`)
    process.exitCode = 1
  }
  return samples
})
for (const size of rewrites > 0 ? sizes : []) {
  console.log(`Rewriting, ${size} keys:`)
  report(`commits 1 to ${rewrites}`, run({ keys: size, commits: rewrites, deletionVectors: false }))
}

judge(`${sizes[1]} keys to ${sizes[0]}, after ${EARLY} commits`, after(large, EARLY), after(small, EARLY))
judge(`${sizes[1]} keys to ${sizes[0]}, the later halves`, laterHalf(large), laterHalf(small))
judge(`After ${commits} commits to after ${EARLY}`, after(large, commits), after(large, EARLY))
// One window may fall between two large merges.
judge(`The later half to after ${EARLY}`, laterHalf(large), after(large, EARLY))
console.log(`load average ${loadavg()[0].toFixed(1)}`)
