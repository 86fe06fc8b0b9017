import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type Cluster, type ClusterOptions, startCluster } from '../support/kafka/cluster.ts'
import { copyBuild } from './build.ts'
import { Child } from './child.ts'

export interface CounterStatus {
  state: string
  cacheBytes: number
  partitions?: { partition: number; state: string }[]
  standbys?: number[]
  counts?: { processed: number }
  firstHandledAt: Record<number, number>
  /** Records that found another count in the table than the one they should have. */
  miscounts: number
  /** `own` is RSS without mapped files. */
  memory: NodeJS.MemoryUsage & { own: number }
}

export interface Workbench {
  cluster: Cluster
  /** Processes of one name share a data folder. */
  start<Status>(program: string, name: string, config: object): Child<Status>
}

/** Runs a benchmark on a cluster and a copy of the build of its own. A child's failure ends it, and keeps the logs. */
export async function onWorkbench(options: ClusterOptions, benchmark: (bench: Workbench) => Promise<void>) {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1))
  const folder = mkdtempSync(join(tmpdir(), 'millrace-bench-'))
  const pathOf = copyBuild(join(folder, 'build'))
  const cluster = await startCluster(options)
  const children: Child<unknown>[] = []
  function start<Status>(program: string, name: string, config: object) {
    const child = new Child<Status>({
      program: pathOf(program),
      config: { name, kafka: { brokers: cluster.addresses }, dataDir: join(folder, name), ...config },
      logFile: join(folder, `${name}.log`),
      onFailure(problem) {
        throw new Error(problem)
      },
    })
    children.push(child)
    return child
  }
  try {
    await benchmark({ cluster, start })
  } finally {
    await Promise.all(children.map((child) => child.kill()))
    await cluster.close()
  }
  rmSync(folder, { recursive: true })
}
