import { type ChildProcess, spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { kafkaClasspath } from './java.ts'
import { freePort } from './ports.ts'
import { type BrokerSettings, testSettings } from './settings.ts'

const HOST = '127.0.0.1'
const SMALL_JVM = ['-Xms64m', '-Xmx512m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData']

export interface ClusterOptions {
  /** 1 by default. Node ids count from 1. With three or more, any one may be down. */
  brokers?: number
  /** Added to, or in place of, the test settings. */
  settings?: BrokerSettings
  /** The address that clients are told to use for the broker that listens on `address`, such as a proxy's. */
  advertise?(address: string, nodeId: number): string | Promise<string>
  /** Further listeners: a security protocol for each name. */
  listeners?: Record<string, string>
  /** More arguments for `kafka-storage format`, such as `--add-scram`. */
  formatArguments?: string[]
  /** In place of the small heap and the quick compiler. A benchmark should set this. */
  jvmArguments?: string[]
}

export interface Cluster {
  /** The advertised addresses, for a client's `brokers`. */
  readonly addresses: string[]
  /** Addresses that bypass `advertise`, for a checker. */
  readonly directAddresses: string[]
  readonly brokers: LocalBroker[]
  /** Kills the brokers and deletes their data. */
  close(): Promise<void>
}

export class LocalBroker {
  readonly nodeId: number
  /** The advertised address of each listener: CLIENT, INTERNAL and those of the `listeners` option. */
  readonly addresses: Record<string, string>
  readonly logFile: string
  readonly #javaArguments: string[]
  #child: ChildProcess | undefined

  constructor(nodeId: number, addresses: Record<string, string>, logFile: string, javaArguments: string[]) {
    this.nodeId = nodeId
    this.addresses = addresses
    this.logFile = logFile
    this.#javaArguments = javaArguments
  }

  get running(): boolean {
    return this.#child !== undefined
  }

  /** Resolves once the broker serves requests. After `kill` or `stop` it has the same data and ports. */
  start(): Promise<void> {
    if (this.#child) throw new Error(`Broker ${this.nodeId} is already running`)
    const child = spawn('java', this.#javaArguments, { stdio: 'pipe' })
    this.#child = child
    return new Promise((resolve, reject) => {
      let recent = ''
      const record = (chunk: Buffer) => {
        appendFileSync(this.logFile, chunk)
        recent = recent.slice(-100) + chunk
        if (recent.includes('Kafka Server started')) resolve()
      }
      child.stdout.on('data', record)
      child.stderr.on('data', record)
      child.once('error', reject)
      child.once('close', () => {
        this.#child = undefined
        reject(new Error(`Broker ${this.nodeId} ended:\n${readFileSync(this.logFile, 'utf8').slice(-4000)}`))
      })
    })
  }

  /** A crash. */
  kill(): Promise<void> {
    return this.#end('SIGKILL')
  }

  /** A controlled shutdown, which hands over leadership first. */
  stop(): Promise<void> {
    return this.#end('SIGTERM')
  }

  /** Stops the broker if it runs, and starts it. */
  async restart(): Promise<void> {
    await this.stop()
    await this.start()
  }

  async #end(signal: NodeJS.Signals): Promise<void> {
    if (!this.#child) return
    const closed = once(this.#child, 'close')
    this.#child.kill(signal)
    await closed
  }
}

/** Starts Apache Kafka in KRaft mode on loopback. The brokers end with this process, however it ends. */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const classpath = await kafkaClasspath(new URL('Broker.java', import.meta.url))
  const folder = mkdtempSync(join(tmpdir(), 'millrace-kafka-'))
  const clusterId = `c${randomBytes(16).toString('base64url').slice(1)}`
  const count = options.brokers ?? 1
  const protocols = { CLIENT: 'PLAINTEXT', INTERNAL: 'PLAINTEXT', ...options.listeners }
  const controllers: string[] = []
  while (controllers.length < (count < 3 ? 1 : 3)) controllers.push(`${HOST}:${await freePort()}`)

  const brokers: LocalBroker[] = []
  for (let nodeId = 1; nodeId <= count; nodeId++) {
    const bound: Record<string, string> = {}
    for (const name of Object.keys(protocols)) bound[name] = `${HOST}:${await freePort()}`
    const advertised = { ...bound, CLIENT: (await options.advertise?.(bound.CLIENT, nodeId)) ?? bound.CLIENT }
    const controller = controllers[nodeId - 1]
    const settings = {
      'node.id': nodeId,
      'process.roles': controller ? 'broker,controller' : 'broker',
      'controller.quorum.voters': controllers.map((address, index) => `${index + 1}@${address}`).join(),
      'controller.listener.names': 'CONTROLLER',
      'inter.broker.listener.name': 'INTERNAL',
      listeners: pairs(controller ? { ...bound, CONTROLLER: controller } : bound, '://').join(),
      'advertised.listeners': pairs(advertised, '://').join(),
      'listener.security.protocol.map': pairs({ ...protocols, CONTROLLER: 'PLAINTEXT' }, ':').join(),
      'log.dirs': join(folder, `data-${nodeId}`),
      ...testSettings(count),
      ...options.settings,
    }
    const settingsFile = join(folder, `${nodeId}.properties`)
    writeFileSync(settingsFile, pairs(settings, '=').join('\n').replaceAll('\\', '\\\\'))
    const javaArguments = [
      ...(options.jvmArguments ?? SMALL_JVM),
      '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
      '-Dorg.slf4j.simpleLogger.showDateTime=true',
      '-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info',
      ...['-cp', classpath, 'Broker', settingsFile, clusterId, ...(options.formatArguments ?? [])],
    ]
    brokers.push(new LocalBroker(nodeId, advertised, join(folder, `${nodeId}.log`), javaArguments))
  }

  const close = async () => {
    await Promise.all(brokers.map((broker) => broker.kill()))
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 })
  }
  try {
    await Promise.all(brokers.map((broker) => broker.start()))
  } catch (error) {
    await close()
    throw error
  }
  return {
    addresses: brokers.map(({ addresses }) => addresses.CLIENT),
    directAddresses: brokers.map(({ addresses }) => addresses.INTERNAL),
    brokers,
    close,
  }
}

const pairs = (values: object, separator: string) => Object.entries(values).map((pair) => pair.join(separator))
