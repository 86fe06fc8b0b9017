// The failures of production.test.ts that need a consumer group with several members.
import { describe, expect, it } from 'vitest'
import { haveDeltaRs, txnWithDeltaRs } from '../support/delta-rs.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { tempFolder } from '../support/temp.ts'
import { until } from '../support/until.ts'
import { numbered, rowsOf } from './maintenance-support.ts'
import { commitsOf, newStream, rig } from './support.ts'

const options = { schema: { n: 'long' }, flushIntervalMs: 20 }
const onKafka = { kafka: { brokers }, sessionTimeoutMs: 6000 }
const partitionsOf = ({ app }) => app.status().processors[0].partitions.filter(({ state }) => state === 'running')
const sharing = (workers) => until('a partition each', () => workers.every((each) => partitionsOf(each).length === 1))

describe.skipIf(!brokers || !haveDeltaRs())('what breaks in production', () => {
  it('only offset 0 is committed, then a rebalance: each row once', async () => {
    const { source, location, start, expectRows } = rig(newStream(undefined, { partitions: 2 }), options, onKafka)
    const first = await start()
    // One key for each partition.
    const records = ['a', 'd'].map((key, n) => [key, { n }])
    await first.write(records)
    for (const partition of [0, 1]) expect(await txnWithDeltaRs(location, `${source.name}-${partition}`)).toBe(0)

    const second = await start({ app: { dataDir: tempFolder() } })
    await sharing([first, second])
    await first.app.stop()
    await second.write(numbered(10, 2))
    await expectRows(rowsOf([...records, ...numbered(10, 2)]))
  })

  it('two workers start on an empty location: one version 0, and both go on', async () => {
    const { location, start, expectRows } = rig(newStream(undefined, { partitions: 2 }), options, onKafka)
    const workers = await Promise.all([0, 1].map(() => start({ app: { dataDir: tempFolder() } })))
    await sharing(workers)
    await workers[0].write(numbered(20))
    await workers[1].app.drain()
    for (const { counts } of workers) expect(counts().records).toBeGreaterThan(0)
    expect(commitsOf(location).flatMap((actions, at) => (actions.some((each) => each.metaData) ? at : []))).toEqual([0])
    await expectRows(rowsOf(numbered(20)))
  })
})
