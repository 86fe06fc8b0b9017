import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { type S3Proxy, startS3Proxy } from '../support/s3-proxy.ts'
import { Child } from './child.ts'
import type { Lake } from './lake.ts'
import { Link } from './link.ts'

export const PARTITIONS = 6
export const SESSION_TIMEOUT_MS = 5000
export const REQUEST_TIMEOUT_MS = 5000
const MOST_INSTANCES = 4

/** The cache is far smaller than the table, so that handlers read the store. */
export const settings = {
  partitions: PARTITIONS,
  sessionTimeoutMs: SESSION_TIMEOUT_MS,
  transactionTimeoutMs: 10_000,
  housekeepingIntervalMs: 3000,
  commitIntervalMs: 250,
  cacheBytes: 256 << 10,
}

interface InstanceStatus {
  state: string
  processors: { name: string; partitions: { partition: number; state: string }[]; counts: Record<string, number> }[]
  /** The id of the last order handled, by partition. */
  lastOrders: Record<number, number>
}

export interface Site {
  folder: string
  brokers: string[]
  lake: Lake
  guarantee: string
  program(name: string): string
  onFailure(problem: string): void
}

/** A place where the bank runs: a data folder and its ways to Kafka and S3, which outlive its processes. */
export class Instance {
  /** A fault has it. */
  busy = false
  /** It is part of the deployment, even if its process is down for now. */
  deployed = false
  child: Child<InstanceStatus> | undefined
  readonly name: string
  readonly link: Link
  readonly store: S3Proxy
  /** Every process that it has had. */
  readonly children: Child<InstanceStatus>[] = []
  readonly #site: Site
  readonly #dataDir: string

  constructor(name: string, link: Link, store: S3Proxy, site: Site) {
    this.name = name
    this.link = link
    this.store = store
    this.#site = site
    this.#dataDir = join(site.folder, 'data', name)
  }

  get running(): boolean {
    return this.child?.status?.state === 'running'
  }

  /** It is past its first contact, where an unreachable cluster is rightly an error. */
  get connected(): boolean {
    return (this.child?.status?.processors.length ?? 0) > 0
  }

  /** The partitions of a group that it says it works on. */
  partitionsOf(group: string): number[] {
    const partitions = this.child?.status?.processors.find(({ name }) => name === group)?.partitions ?? []
    return partitions.filter(({ state }) => state === 'running').map(({ partition }) => partition)
  }

  start(): void {
    const { folder, brokers, lake, guarantee, program, onFailure } = this.#site
    const name = `${this.name}.${this.children.length + 1}`
    const files = { dataDir: this.#dataDir, sightings: join(folder, 'evidence', `sightings-${name}.tsv`) }
    const tables = { roots: lake.places.roots, storage: this.store.storage, create: this.children.length === 0 }
    const kafka = { brokers, requestTimeout: REQUEST_TIMEOUT_MS }
    this.deployed = true
    this.child = new Child({
      program: program('instance'),
      config: { name, guarantee, settings, kafka, tables, ...files, detours: this.link.detours },
      logFile: join(folder, 'logs', `${name}.log`),
      onFailure,
    })
    this.children.push(this.child)
  }

  /** Ends a fault's hold on it. */
  free(): void {
    this.link.heal()
    this.store.plan = () => undefined
    this.store.requests.length = 0
    this.busy = false
  }

  /** Deletes a part of the data folder; all of it, with the instance's id, for `.`. */
  erase(part: string): void {
    rmSync(join(this.#dataDir, part), { recursive: true, force: true })
  }
}

export class Fleet {
  readonly instances: Instance[]

  private constructor(instances: Instance[]) {
    this.instances = instances
  }

  static async open(site: Site): Promise<Fleet> {
    const open = async (_: unknown, index: number) =>
      new Instance(`bank-${index}`, await Link.open(site.brokers), await startS3Proxy(site.lake.s3.endpoint), site)
    return new Fleet(await Promise.all(Array.from({ length: MOST_INSTANCES }, open)))
  }

  get deployed(): Instance[] {
    return this.instances.filter((instance) => instance.deployed)
  }

  /** The id of the last order that a partition's owner has handled, or -1. */
  reached(partition: number): number {
    const owners = this.deployed.filter((instance) => instance.partitionsOf('bank').includes(partition))
    return Math.max(-1, ...owners.map(({ child }) => child?.status?.lastOrders[partition] ?? -1))
  }

  /** The id of an order that every partition has got as far as. */
  get progress(): number {
    return Math.min(...Array.from({ length: PARTITIONS }, (_, partition) => this.reached(partition)))
  }

  /** The sum of one of the processors' counts, over every process that has run. */
  total(count: string): number {
    const processors = this.instances
      .flatMap(({ children }) => children)
      .flatMap(({ lastStatus }) => lastStatus?.processors ?? [])
    return processors.reduce((sum, { counts }) => sum + (counts[count] ?? 0), 0)
  }

  async close(): Promise<void> {
    await Promise.all(this.instances.map(({ child }) => child?.kill()))
    await Promise.all(this.instances.map(({ link }) => link.close()))
    for (const { store } of this.instances) store.stop()
  }
}
