import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { newTopic } from '../ingest/support.ts'
import { haveDeltaRs } from '../support/delta-rs.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { tempFolder } from '../support/temp.ts'
import { until } from '../support/until.ts'
import { cwd, EXAMPLE, FINAL_ROWS, rowsAt } from './debezium/support.ts'

test.skipIf(!brokers || !haveDeltaRs())('the Debezium example follows a topic on Kafka', async () => {
  const { events } = JSON.parse(readFileSync(join(cwd, 'examples/02-debezium/recording.json'), 'utf8'))
  const [topic, dataDir] = [await newTopic({ partitions: 3 }), tempFolder()]
  const send = (some) =>
    topic.sendRecords(some.map(({ key, value }) => ({ key: key.json, value: value?.json ?? null })))
  const flags = ['--brokers', brokers.join(), '--topic', topic.name, '--data-dir', dataDir]
  const child = spawn(process.execPath, [...EXAMPLE, ...flags], { cwd, stdio: 'ignore' })
  onTestFinished(() => void child.kill('SIGKILL'))
  const rows = () => rowsAt(join(dataDir, 'delta', 'orders')).catch(() => [])

  await send(events.slice(0, 4))
  await until('the snapshot', async () => (await rows()).length === 4)
  await send(events.slice(4))
  await expect.poll(rows, { timeout: 90_000, interval: 200 }).toEqual(FINAL_ROWS)
  child.kill('SIGTERM')
  expect(await once(child, 'exit')).toEqual([0, null])
})
