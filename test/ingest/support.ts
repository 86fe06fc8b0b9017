import { spawn } from 'node:child_process'
import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'
import { asAdmin, otherProducer } from '../../packages/kafka/test/support/other-client.ts'
import { brokers, uniqueName } from '../support/kafka/shared-broker.ts'
import { tempFolder } from '../support/temp.ts'
import { until } from '../support/until.ts'

export const COMMAND = fileURLToPath(new URL('../../dist/app/cli/main.js', import.meta.url))

export const newLocation = () => join(tempFolder(), 'table')

export async function newTable(schema, options = {}) {
  const location = newLocation()
  // Not at the top, since loading it takes longer than a run of the command, and most files have no use for it.
  const { DeltaTable } = await import('millrace/delta')
  await DeltaTable.create(location, { schema, ...options })
  return location
}

/** A topic that kafkajs creates and writes. A value that is an object is sent as JSON. */
export async function newTopic({ partitions = 1, settings = {}, at = brokers } = {}) {
  const name = uniqueName('ingest')
  const configEntries = Object.entries(settings).map(([name, value]) => ({ name, value }))
  await asAdmin(at, async (admin) => {
    await admin.createTopics({
      topics: [{ topic: name, numPartitions: partitions, configEntries }],
      waitForLeaders: false,
    })
    await until('the topic', () => admin.fetchTopicOffsets(name).catch(() => false))
  })
  const producer = await otherProducer(at)
  const encoded = (value) =>
    value === null || typeof value === 'string' || Buffer.isBuffer(value) ? value : JSON.stringify(value)
  const sendRecords = (records) =>
    producer.send({ topic: name, messages: records.map((each) => ({ ...each, value: encoded(each.value) })) })
  const send = (values) => sendRecords(values.map((value, index) => ({ value, partition: index % partitions })))
  return { name, send, sendRecords }
}

async function statsdServer() {
  const socket = createSocket('udp4').bind(0, '127.0.0.1')
  await once(socket, 'listening')
  onTestFinished(() => void socket.close())
  const lines = []
  socket.on('message', (packet) => lines.push(...String(packet).trim().split('\n')))
  return { endpoint: `127.0.0.1:${socket.address().port}`, lines }
}

/** Starts the built command in an empty folder, with a broker and a statsd server of the test's, and no other settings. */
export async function startIngest(args, { env = {}, kafka = brokers } = {}) {
  const statsd = await statsdServer()
  const folder = tempFolder()
  const child = spawn(process.execPath, [COMMAND, 'ingest', '--kafka', kafka.join(), '-s', statsd.endpoint, ...args], {
    cwd: folder,
    env: { AWS_EC2_METADATA_DISABLED: 'true', TMPDIR: folder, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  })
  const run = { child, folder, metrics: statsd.lines, output: '', code: undefined }
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      run.output += text
    })
  }
  const ended = once(child, 'close').then(([code, signal]) => Object.assign(run, { code: code ?? signal }))
  const stop = (signal) => {
    child.kill(signal)
    return ended
  }
  onTestFinished(async () => void (await stop('SIGKILL')))
  const logs = (text) =>
    until(`"${text}" in the log`, () => {
      if (run.code !== undefined && !run.output.includes(text)) throw new Error(`It ended: ${run.output}`)
      return run.output.includes(text)
    })
  return Object.assign(run, { ended, stop, logs })
}

/** Runs it with `-e`, whatever its exit code. */
export const tryIngest = async (args, options) => (await startIngest([...args, '-e'], options)).ended

export async function ingest(args, options) {
  const run = await tryIngest(args, options)
  if (run.code !== 0) throw new Error(`Exit code ${run.code}: ${run.output}`)
  return run
}

export const transformFlags = (...transforms) => transforms.flatMap((each) => ['-t', each])

export const sortedBy = (name, rows) => rows.toSorted((a, b) => (a[name] < b[name] ? -1 : 1))
