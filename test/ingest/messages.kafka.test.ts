import { randomUUID } from 'node:crypto'
import { existsSync, readFileSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, it } from 'vitest'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { until } from '../support/until.ts'
import { ingest, newLocation, newTable, newTopic, sortedBy, startIngest, transformFlags, tryIngest } from './support.ts'

const DATE_OF_LETTER = 'date: substr(epoch_micros_to_iso8601(timestamp), `0`, `10`)'
const base64 = (bytes) => Buffer.from(bytes).toString('base64')

describe.skipIf(!brokers || !haveDeltaRs())('what ingest makes of messages', () => {
  it('coerces values and keeps every digit, in a table partitioned by a date and a boolean', async () => {
    const schema = {
      ...{ id: 'long', copy: 'long', total: 'decimal(38,2)', text: 'string', nothing: 'string', at: 'timestamp' },
      ...{ micros: 'timestamp', sent: 'timestamp', kind: 'integer', day: 'date', flag: 'boolean' },
    }
    const [topic, location] = [await newTopic(), await newTable(schema, { partitionBy: ['day', 'flag'] })]
    const value = `{"id":9007199254740993,"amount":123456789012345678901234567890123456.78,"nothing":null,"flag":true,
      "text":{"n":[18446744073709551615,null]},"at":"2021-03-24 17:06:17.321710+02:00","micros":1616598377321710}`
    await topic.sendRecords([{ value, timestamp: '1700000000123' }, { value: null }])
    const transforms = ['copy: id', 'total: amount', 'day: substr(at, `0`, `10`)']
    const flags = transformFlags(...transforms, 'sent: kafka.timestamp', 'kind: kafka.timestamp_type')
    const { output } = await ingest([topic.name, location, ...flags])
    expect(await readWithDeltaRs(location)).toEqual([
      {
        id: 9007199254740993n,
        copy: 9007199254740993n,
        total: '123456789012345678901234567890123456.78',
        text: '{"n":[18446744073709551615,null]}',
        nothing: null,
        at: '2021-03-24T15:06:17.321710Z',
        micros: '2021-03-24T15:06:17.321710Z',
        sent: '2023-11-14T22:13:20.123000Z',
        kind: 0,
        day: '2021-03-24',
        flag: true,
      },
    ])
    expect(output).toMatch(/WARN.*no column .amount./)
    expect(output).toMatch(/WARN.*Tombstones give no row/)
  })

  it('stops at a bad message, and with a dead-letter table keeps each one once', async () => {
    const [topic, location] = [await newTopic(), await newTable({ n: 'integer', short: 'string' })]
    const columns = { base64_bytes: 'string', json_string: 'string', error: 'string', timestamp: 'timestamp' }
    const letters = await newTable({ ...columns, date: 'string' }, { partitionBy: ['date'] })
    await topic.send([{ n: 1, s: 'ab' }, '{broken', { n: 2 }, { n: 'x', s: 'cd' }, '[1]', 'null', { n: 3, s: 'ef' }])
    const args = [topic.name, location, '-t', 'short: substr(s, `0`, `1`)']
    const stopped = await tryIngest(args)
    expect(stopped.code).toBe(3)
    expect(stopped.output).toMatch(/error: .*partition 0.*offset 1.*\nhint: with --dlq_table_location.*\n$/)

    const withLetters = [...args, '--dlq_table_location', letters, '--dlq_transform', DATE_OF_LETTER]
    const run = await ingest(withLetters, { env: { KDI_METRICS_PREFIX: 'job' } })
    await ingest([...withLetters])
    expect(sortedBy('n', await readWithDeltaRs(location))).toEqual([
      { n: 1, short: 'a' },
      { n: 3, short: 'e' },
    ])
    const kept = sortedBy('error', await readWithDeltaRs(letters))
    expect(kept.map((letter) => [letter.base64_bytes, letter.json_string, letter.error])).toEqual([
      [base64('{broken'), null, expect.stringContaining('cannot be decoded')],
      [null, '{"n":2}', expect.stringContaining('for "short", substr(): expected a string, not null')],
      [null, '{"n":"x","s":"cd"}', expect.stringContaining('Column "n" (integer)')],
      [null, '[1]', expect.stringContaining('must be an object')],
      [null, 'null', expect.stringContaining('must be an object')],
    ])
    for (const { date, timestamp } of kept) expect(date).toBe(timestamp.slice(0, 10))

    await until('the metrics', () => run.metrics.some((line) => line.startsWith('job.messages.size')))
    const total = (name) =>
      run.metrics.reduce((sum, line) => sum + Number(line.startsWith(`job.${name}:`) && /:(\d+)\|c$/.exec(line)[1]), 0)
    const steps = ['deserialization.completed', 'deserialization.failed', 'transform.completed', 'transform.failed']
    expect(steps.map((step) => total(`messages.${step}`))).toEqual([5, 2, 3, 2])
    const lags = ['buffer', 'delta.write'].flatMap((of) =>
      ['num_partitions', 'total', 'max', 'min'].map((part) => `${of}.lag.${part}|g`),
    )
    expect(run.metrics.map((line) => line.replace(/^job\.|:\d+/g, ''))).toEqual(
      expect.arrayContaining([
        ...['recordbatch.started|c', 'recordbatch.completed|c', 'delta.write.started|c', 'delta.write.completed|c'],
        ...['recordbatch.write_duration|ms', 'delta.write.duration|ms', 'buffered.record_batches|g'],
        ...['messages.size|g', 'delta.add.size|g', ...lags],
      ]),
    )
  })

  it('takes messages as producers write them, and keeps the text of a bad one as it came', async () => {
    const [topic, location, letters] = [await newTopic(), await newTable({ n: 'long' }), newLocation()]
    const misfit = '{ "n": "x", "n": "y", "price": 1.10 }\n'
    const latin1 = Buffer.from('{"n":4,"s":"é"}', 'latin1')
    const good = ['\ufeff{"n":1}', ' {"n":2}\r\n', '{"n":0,"n":3}', null]
    await topic.send([...good, '', latin1, '{"n":5}\n{"n":6}', '[{"n":7}]', misfit, '{"n":1e400}'])
    const args = [topic.name, location, '--dlq_table_location', letters]
    const stopped = await tryIngest([...args, '--dlq_transform', 'error: length(json_string)'])
    expect(stopped).toMatchObject({ code: 3, output: expect.stringMatching(/Its dead letter cannot be written.*\n$/) })
    await until('the metric', () => stopped.metrics.includes('kafka_delta_ingest.delta.write.failed:1|c'))

    expect((await ingest(args)).metrics.join()).not.toContain('delta.write.failed')
    expect(sortedBy('n', await readWithDeltaRs(location))).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }])
    const kept = sortedBy('kafka_offset', await readWithDeltaRs(letters))
    expect(kept.map((letter) => [letter.base64_bytes, letter.json_string, letter.error])).toEqual([
      ['', null, expect.stringContaining('it is empty')],
      [base64(latin1), null, expect.stringContaining('not UTF-8')],
      [base64('{"n":5}\n{"n":6}'), null, expect.stringContaining('cannot be decoded')],
      [null, '[{"n":7}]', expect.stringContaining('not an array')],
      [null, misfit, expect.stringContaining('Column "n" (long)')],
      [base64('{"n":1e400}'), null, expect.stringContaining('the number 1e400')],
    ])
  })

  it('is set up by the environment alone, and decompresses within a limit into a new dead-letter table', async () => {
    const [topic, location, letters] = [await newTopic(), newLocation(), newLocation()]
    const tooLarge = gzipSync(`{"text":"${'x'.repeat(5000)}"}`)
    await topic.send([gzipSync('{"id":9007199254740993}'), tooLarge, '{"id":1}'])
    const env = {
      ...{ KAFKA_TOPIC: topic.name, TABLE_LOCATION: location, DLQ_TABLE_LOCATION: letters, DECOMPRESS_GZIP: 'true' },
      ...{ TRANSFORMS: 'a: kafka.offset\nb: to_string(id)', DLQ_TRANSFORMS: DATE_OF_LETTER, RUST_LOG: 'error' },
    }
    expect((await ingest(['--max_decompressed_bytes', '1kb'], { env })).output).toBe('')
    expect(await readWithDeltaRs(location)).toEqual([{ id: 9007199254740993n, a: 0, b: '9007199254740993' }])
    expect(sortedBy('kafka_offset', await readWithDeltaRs(letters))).toMatchObject([
      { kafka_offset: 1, base64_bytes: base64(tooLarge), error: expect.stringContaining('grows past 1024 bytes') },
      { kafka_offset: 2, error: expect.stringContaining('not gzip'), date: expect.stringMatching(/^\d{4}-/) },
    ])
  })

  it('compacts and vacuums, but not with --no_maintenance', async () => {
    const [topic, location] = [await newTopic(), await newTable({ n: 'long' })]
    // A table is first vacuumed some hours after it was created.
    const first = join(location, '_delta_log/00000000000000000000.json')
    writeFileSync(first, readFileSync(first, 'utf8').replace(/"createdTime":\d+/, '"createdTime":1'))
    const orphan = join(location, `${randomUUID()}.parquet`)
    writeFileSync(orphan, '')
    utimesSync(orphan, 1, 1)
    const table = await DeltaTable.open(location)
    for (let n = 0; n < 12; n++) await table.append([{ n }])
    const isCompacted = async () => (await table.history()).some(({ operation }) => operation === 'OPTIMIZE')

    // Both are due at the takeover, and would be over long before ten commits are.
    const without = await startIngest([topic.name, location, '-l', '0', '--no_maintenance'])
    for (let commits = 1; commits <= 10; commits++) {
      await topic.send([{ n: commits }])
      await until('a commit', () => without.output.split('Committed').length > commits)
    }
    expect(await without.stop('SIGTERM')).toMatchObject({ code: 0 })
    expect([await isCompacted(), existsSync(orphan)]).toEqual([false, true])

    await startIngest([topic.name, location])
    await until('a compaction', isCompacted)
    await until('a vacuum', () => !existsSync(orphan))
  })

  it('creates a declared table, and adds columns only with --evolve_schema', async () => {
    const [topic, location] = [await newTopic(), newLocation()]
    await topic.send([{ n: 1, price: 1.5, extra: 'a' }])
    await ingest([topic.name, location, '--schema', '{"n":"long","price":"decimal(5,2)"}'])
    await topic.send([{ n: 2, price: '2', extra: 'b' }])
    await ingest([topic.name, location, '--evolve_schema'])
    expect(sortedBy('n', await readWithDeltaRs(location))).toEqual([
      { n: 1, price: '1.50', extra: null },
      { n: 2, price: '2.00', extra: 'b' },
    ])
    const refused = await tryIngest([topic.name, location, '--partition_by', 'n'])
    expect(refused).toMatchObject({ code: 1, output: expect.stringContaining('hint: partitionBy is --partition_by') })
  })
})
