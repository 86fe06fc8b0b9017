import { appendFileSync, copyFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type Cluster, startCluster } from '../support/kafka/cluster.ts'
import { until } from '../support/until.ts'
import { copyBuild, type Patch } from './build.ts'
import { check, type Verdict } from './checker/check.ts'
import { copyTopics, readHistory } from './checker/evidence.ts'
import { Child } from './child.ts'
import { Fleet, REQUEST_TIMEOUT_MS, type Site, settings } from './fleet.ts'
import { Lake } from './lake.ts'
import { Link } from './link.ts'
import { injectFaults, type Tally } from './schedule.ts'

const FIRST_INSTANCES = 3
const ACCOUNTS = 20_000
/** Turns a hang into a failure. It is no measure of speed. */
const HANG_MS = 180_000
const MIRROR_READINGS = 8
const UPKEEP = ['compactions', 'merges', 'checkpoints', 'logFilesDeleted', 'filesVacuumed', 'maintenanceFailures']

export interface RunOptions {
  seed: number
  /** The faults go on until the minutes, the faults and the records are all reached. */
  minutes: number
  faults: number
  records: number
  /** Orders a second. */
  rate: number
  kinds: string[]
  guarantee: 'exactly-once' | 'at-least-once'
  transactionVersion: number
  patches?: Patch[]
  /** Keeps the folder even after a clean run. */
  keep?: boolean
  log?(line: string): void
}

export interface Outcome {
  faults: Tally
  /** What the sinks say that they did in the background. */
  upkeep: Record<string, number>
  /** Crashes, hangs and failures of the harness itself. */
  failures: string[]
  /** Absent if the run did not get as far as the check. */
  verdict?: Verdict
  /** The logs, stores and evidence. Removed after a clean run. */
  folder: string
  clean: boolean
}

export async function runFaults(options: RunOptions): Promise<Outcome> {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-faults-'))
  for (const part of ['logs', 'evidence']) mkdirSync(join(folder, part))
  const program = copyBuild(join(folder, 'build'), options.patches)
  const outcome: Outcome = {
    faults: { total: 0, overlapping: 0, byKind: {} },
    upkeep: {},
    failures: [],
    folder,
    clean: false,
  }
  const log = (line: string) => {
    const stamped = `${new Date().toISOString()} ${line}`
    appendFileSync(join(folder, 'logs', 'run.log'), `${stamped}\n`)
    options.log?.(stamped)
  }
  const onFailure = (problem: string) => {
    outcome.failures.push(problem)
    log(`FAILURE: ${problem}`)
  }

  log(`seed ${options.seed}, in ${folder}`)
  const lake = await Lake.open(folder)
  const cluster = await startCluster({
    brokers: 3,
    formatArguments: ['--feature', `transaction.version=${options.transactionVersion}`],
  })
  try {
    const site = { folder, lake, program, onFailure, brokers: cluster.addresses, guarantee: options.guarantee }
    await runBank(cluster, site, { ...options, log }, outcome)
    log('reading the topics')
    await copyTopics(cluster.directAddresses, join(folder, 'evidence'))
  } catch (error) {
    onFailure((error as Error).message)
    return outcome
  } finally {
    for (const { logFile, nodeId } of cluster.brokers)
      copyFileSync(logFile, join(folder, 'logs', `broker-${nodeId}.log`))
    await Promise.all([cluster.close(), lake.s3.stop()])
  }

  log('checking')
  for (const rebuild of rebuildsIn(join(folder, 'logs'))) onFailure(rebuild)
  outcome.verdict = check(readHistory(join(folder, 'evidence')), options.guarantee)
  outcome.clean = outcome.failures.length === 0 && outcome.verdict.violations.length === 0
  if (outcome.clean && !options.keep) rmSync(folder, { recursive: true })
  return outcome
}

/** Runs the load and the faults, drains, and leaves the views and the Delta tables in the evidence. */
async function runBank(
  cluster: Cluster,
  site: Site,
  options: RunOptions & { log(line: string): void },
  outcome: Outcome,
) {
  const { seed, log } = options
  const evidence = join(site.folder, 'evidence')
  const fleet = await Fleet.open(site)
  const loadLink = await Link.open(site.brokers)
  const load = startLoad(site, loadLink, options)
  const pacer = setInterval(() => load.tell('progress', { order: fleet.progress }), 500)
  const waitFor = (what: string, probe: () => unknown) =>
    until(what, () => outcome.failures.length > 0 || probe(), HANG_MS)
  const recovered = async () => {
    const sent = load.status?.sent ?? 0
    const isWell = () => fleet.progress >= sent && fleet.deployed.every((instance) => instance.running)
    await waitFor(`every instance to run and every partition to reach order ${sent}`, isWell).catch((error) => {
      for (const { child } of fleet.deployed) log(`${child?.name}: ${JSON.stringify(child?.status)}`)
      throw error
    })
    log(`caught up with order ${sent}`)
  }

  let stopWatching = async () => {}
  try {
    for (const instance of fleet.instances.slice(0, FIRST_INSTANCES)) instance.start()
    await recovered()
    stopWatching = site.lake.watch(Math.max(15_000, (options.minutes * 60_000) / MIRROR_READINGS), site.onFailure)
    const endsAt = Date.now() + options.minutes * 60_000
    const isOver = ({ total }: Tally) =>
      outcome.failures.length > 0 ||
      (Date.now() >= endsAt && total >= options.faults && (load.status?.acknowledged ?? 0) >= options.records)
    const stage = { cluster, fleet, loadLink, guarantee: site.guarantee }
    await injectFaults(stage, { seed, kinds: options.kinds, isOver, recovered, log }, outcome.faults)

    await stopWatching()
    log('draining')
    await inTime('the emitter to finish', load.ask('finish'))
    const children = fleet.deployed.flatMap(({ child }) => (child?.alive ? [child] : []))
    const drains = children.map((child) => child.ask('drain', { viewFile: join(evidence, `view-${child.name}.tsv`) }))
    await inTime('the drain', Promise.all(drains))
    log('reading the Delta tables')
    // Before the stop, which would commit whatever the drain had missed.
    await site.lake.copy()
    await inTime('the instances to stop', Promise.all(children.map((child) => child.stop())))
  } finally {
    clearInterval(pacer)
    await stopWatching()
    outcome.upkeep = Object.fromEntries(UPKEEP.map((count) => [count, fleet.total(count)]))
    await load.kill()
    await Promise.all([fleet.close(), loadLink.close()])
  }
}

function startLoad({ folder, brokers, program, onFailure }: Site, { detours }: Link, { seed, rate }: RunOptions) {
  const files = { dataDir: join(folder, 'data', 'load'), ledger: join(folder, 'evidence', 'sent.tsv') }
  const kafka = { brokers, requestTimeout: REQUEST_TIMEOUT_MS }
  return new Child<{ sent: number; acknowledged: number }>({
    program: program('load'),
    config: { name: 'load', kafka, detours, settings, seed, rate, accounts: ACCOUNTS, ...files },
    logFile: join(folder, 'logs', 'load.log'),
    onFailure,
  })
}

/** No fault here damages a store or outdates it, so a crash must cost a catch-up and never a rebuild. */
function rebuildsIn(logs: string): string[] {
  return readdirSync(logs).flatMap((name) => {
    const lines = readFileSync(join(logs, name), 'utf8').match(/^.*(store is damaged|Rebuilding the local copy).*$/gm)
    return (lines ?? []).map((line) => `${name} tells of a needless rebuild: ${line}`)
  })
}

function inTime<T>(what: string, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`Gave up waiting for ${what}`)), HANG_MS).unref()
    work.then(resolve, reject)
  })
}
