import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, it, onTestFinished } from 'vitest'
import { haveDeltaRs, readWithDeltaRs, txnWithDeltaRs } from '../support/delta-rs.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { prerequisite } from '../support/prerequisite.ts'
import { haveS3, startS3 } from '../support/s3.ts'
import { ingest, newLocation, newTopic, sortedBy, transformFlags } from './support.ts'

const data = process.env.MILLRACE_TEST_DATA
const present = prerequisite(Boolean(data), "the tests on kafka-delta-ingest's sample", 'set MILLRACE_TEST_DATA')
const sample = (path) => readFileSync(join(data, 'web-requests', path), 'utf8')
const FIRST_COMMIT = '_delta_log/00000000000000000000.json'

const FLAGS = [
  ...['--app_id', 'web_requests'],
  ...transformFlags(
    'date: substr(meta.producer.timestamp, `0`, `10`)',
    'meta.kafka.offset: kafka.offset',
    'meta.kafka.partition: kafka.partition',
    'meta.kafka.topic: kafka.topic',
  ),
]

async function ingestsOnce(location, { flags = [], s3 = undefined } = {}) {
  const lines = sample('web_requests-100.json').trim().split('\n')
  const topic = await newTopic({ partitions: 3 })
  await topic.send(lines)
  const expected = lines.map((line, index) => {
    const message = JSON.parse(line)
    const kafka = { topic: topic.name, partition: index % 3, offset: Math.floor(index / 3) }
    return { ...message, date: message.meta.producer.timestamp.slice(0, 10), meta: { ...message.meta, kafka } }
  })
  expect(expected).toHaveLength(100)

  for (const isFirst of [true, false]) {
    const run = await ingest([topic.name, location, ...FLAGS, ...flags], { env: s3?.env })
    const rows = await readWithDeltaRs(location, { storage: s3?.deltaRs })
    expect(sortedBy('uuid', rows)).toEqual(sortedBy('uuid', expected))
    expect(run.output.includes('Committed version')).toBe(isFirst)
    expect(run.output).not.toContain('[WARN]')
    expect(readdirSync(run.folder)).toEqual([])
  }
  expect(await txnWithDeltaRs(location, 'web_requests-0', s3?.deltaRs)).toBe(33)
}

describe.skipIf(!brokers || !present || !haveDeltaRs())("kafka-delta-ingest's web requests", () => {
  it('fill a missing table, once', () => ingestsOnce(newLocation()))

  it('fill the table that comes with them, once', async () => {
    const location = newLocation()
    mkdirSync(join(location, '_delta_log'), { recursive: true })
    writeFileSync(join(location, FIRST_COMMIT), sample(`table/${FIRST_COMMIT}`))
    await ingestsOnce(location)
    expect(readdirSync(location)).toContain('date=2021-03-24')
  })

  it.skipIf(!haveS3())('fill a missing table and a given one on S3, once', async () => {
    const s3 = await startS3()
    onTestFinished(() => s3.stop())
    await ingestsOnce(s3.newLocation(), { s3, flags: ['--partition_by', 'date'] })

    const { metaData } = JSON.parse(sample(`table/${FIRST_COMMIT}`).trim().split('\n').at(-1))
    const location = s3.newLocation()
    const schema = JSON.parse(metaData.schemaString)
    await DeltaTable.create(location, { schema, partitionBy: metaData.partitionColumns, storage: s3.storage })
    await ingestsOnce(location, { s3 })
  })
})
