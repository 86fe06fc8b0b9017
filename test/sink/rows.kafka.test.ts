import { describe, expect, it } from 'vitest'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { tempFolder } from '../support/temp.ts'
import { expectRows, newStream, rig, upTo } from './support.ts'

describe.skipIf(!brokers || !haveDeltaRs())('rows from Kafka', () => {
  const onKafka = { kafka: { brokers } }

  it("have the broker's time, and say so, on a topic that stamps its records", async () => {
    const settings = { 'message.timestamp.type': 'LogAppendTime' }
    const metadata = { timestamp: 'at', timestampType: 'kind' }
    const { location, start } = rig(newStream(undefined, { partitions: 1, settings }), { metadata }, onKafka)
    const { app, emitter } = await start()
    const before = Date.now()
    await emitter.emit('a', { n: 1 }, { timestamp: 1000 })
    await app.drain()
    const [row] = await readWithDeltaRs(location)
    expect(row.kind).toBe('logAppend')
    expect(Date.parse(row.at)).toBeGreaterThanOrEqual(before)
  })

  it('all arrive once when two instances create the table and add columns at the same time', async () => {
    const source = newStream(undefined, { partitions: 2 })
    const location = tempFolder()
    const instances = await Promise.all(upTo(2).map(() => rig(source, { location, key: false }, onKafka).start()))
    const share = ({ app }) => app.status().processors[0].sink.partitions.length
    await expect.poll(() => instances.map(share), { timeout: 60_000 }).toEqual([1, 1])
    const rounds = upTo(4).map((round) => upTo(8).map((index) => ({ [`c${round}_${index}`]: index })))
    for (const values of rounds) {
      await instances[0].emit(values.map((value, index) => [`k${index}`, value]))
      await Promise.all(instances.map(({ app }) => app.drain()))
    }
    for (const { heard } of instances) expect(heard.sinkCommit).not.toEqual([])
    const blank = Object.fromEntries(rounds.flat().map((value) => [Object.keys(value)[0], null]))
    await expectRows(
      location,
      rounds.flat().map((value) => ({ ...blank, ...value })),
    )
  })
})
