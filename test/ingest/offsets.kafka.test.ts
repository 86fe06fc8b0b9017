import { readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { asAdmin, otherProducer } from '../../packages/kafka/test/support/other-client.ts'
import { askDeltaRs, haveDeltaRs, readWithDeltaRs, txnWithDeltaRs } from '../support/delta-rs.ts'
import { brokers, uniqueName } from '../support/kafka/shared-broker.ts'
import { until } from '../support/until.ts'
import { askFormerWriter } from './former-writer.ts'
import { ingest, newLocation, newTable, newTopic, startIngest, tryIngest } from './support.ts'

const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index)
const numbered = (from, to) => range(from, to).map((n) => ({ n }))
const numbersIn = async (location) => (await readWithDeltaRs(location)).map(({ n }) => n).sort((a, b) => a - b)

describe.skipIf(!brokers || !haveDeltaRs())('where ingest starts and ends', () => {
  it("goes on from kafka-delta-ingest's offsets, and leaves its own for the way back", async () => {
    const [topic, location] = [await newTopic({ partitions: 3 }), newLocation()]
    const append = (numbers, offsets, checkpoint) =>
      askFormerWriter({ op: 'append', location, rows: numbers.map((n) => ({ n })), app_id: 'job', offsets, checkpoint })
    await topic.send(numbered(0, 9))
    // Partition 0 is at offset 0, known only to the checkpoint, and partition 2 has no offset.
    await append([0], { 0: 0 }, false)
    await append([1], { 1: 0 }, true)
    await append([4], { 1: 1 }, false)
    rmSync(join(location, '_delta_log/00000000000000000000.json'))
    await ingest([topic.name, location, '-a', 'job', '-c'])
    expect(await numbersIn(location)).toEqual(range(0, 9))
    for (const partition of [0, 1, 2]) expect(await txnWithDeltaRs(location, `job-${partition}`)).toBe(2)

    await topic.send(numbered(9, 15))
    await append([9, 12, 10], { 0: 4, 1: 3 }, false)
    await askDeltaRs({ op: 'checkpoint', location })
    await ingest([topic.name, location, '-a', 'job'])
    expect(await numbersIn(location)).toEqual(range(0, 15))
  })

  it('starts after --seek_offsets, elsewhere by -o, and refuses a seek that would skip or miss', async () => {
    const [topic, location] = [await newTopic({ partitions: 3 }), await newTable({ n: 'long' })]
    const send = (from, to) => topic.sendRecords(numbered(from, to).map((value) => ({ value, partition: value.n % 2 })))
    await send(0, 8)
    const seek = (offsets) => tryIngest([topic.name, location, '-o', 'latest', '--seek_offsets', offsets])
    expect(await seek('{"0":1}')).toMatchObject({ code: 0 })
    expect(await numbersIn(location)).toEqual([4, 6])
    // Partition 2 is empty, and kafka-delta-ingest could not go on from an offset of -1.
    expect(await txnWithDeltaRs(location, 'kafka_delta_ingest-2')).toBeNull()

    await send(8, 12)
    await topic.sendRecords([{ value: { n: 12 }, partition: 2 }])
    expect(await seek('{"0":4}')).toMatchObject({ code: 2, output: expect.stringContaining('has it up to 3') })
    expect(await seek('{"3":0}')).toMatchObject({ code: 2, output: expect.stringContaining('last partition') })
    expect(await seek('{"0":1}')).toMatchObject({ code: 0 })
    expect(await numbersIn(location)).toEqual([4, 6, 8, 9, 10, 11, 12])
  })

  it('ends on an idle topic, and never creates a missing one', async () => {
    await ingest([(await newTopic({ partitions: 2 })).name, newLocation()])
    const missing = uniqueName('missing')
    const run = await tryIngest([missing, newLocation()])
    expect(run).toMatchObject({
      code: 1,
      output: expect.stringMatching(/^error: Topic missing-\w+ does not exist.*\n$/),
    })
    expect(await asAdmin(brokers, (admin) => admin.listTopics())).not.toContain(missing)
  })

  it('ends on a busy topic, at the offsets that it saw at its start', async () => {
    const [topic, location] = [await newTopic({ partitions: 2 }), newLocation()]
    await topic.send(numbered(0, 10))
    const run = await startIngest([topic.name, location, '-e'])
    await run.logs('Writing')
    do await topic.send(numbered(100, 102))
    while (run.code === undefined)
    expect(run.code).toBe(0)
    expect(await numbersIn(location)).toEqual(range(0, 10))
  })

  it('shares a topic between instances on one machine, through a kill and a stop', async () => {
    const [topic, location] = [await newTopic({ partitions: 4 }), await newTable({ n: 'long' })]
    const args = [topic.name, location, '-l', '0.05', '-K', 'session.timeout.ms=6000']
    const [first, second] = await Promise.all([startIngest(args), startIngest(args)])
    let sent = 0
    const sendUntil = (what, isReached) =>
      until(what, async () => {
        await topic.send(numbered(sent, sent + 4))
        sent += 4
        expect(second.code, second.output).toBeUndefined()
        return isReached()
      })
    await sendUntil('commits of both', () => [first, second].every(({ output }) => output.includes('Committed')))
    await first.stop('SIGKILL')
    await topic.send(numbered(sent, sent + 4))
    await until('the takeover', async () => (await numbersIn(location)).length >= sent + 4)
    expect(await second.stop('SIGINT')).toMatchObject({ code: 0 })
    expect(await numbersIn(location)).toEqual(range(0, sent + 4))
    expect(readdirSync(first.folder)).toEqual([])
  })

  it('waits with -e for an open transaction, and does not report success when interrupted', async () => {
    const [topic, location] = [await newTopic(), newLocation()]
    const transaction = await (await otherProducer(brokers, uniqueName('open'))).transaction()
    await transaction.send({ topic: topic.name, messages: [{ value: '{"n":0}' }] })
    const waiting = await startIngest([topic.name, location, '-e'])
    await waiting.logs('has partitions [0]')
    expect(await waiting.stop('SIGTERM')).toMatchObject({ code: 143 })

    const run = await startIngest([topic.name, location, '-e'])
    await run.logs('has partitions [0]')
    await transaction.commit()
    expect(await run.ended).toMatchObject({ code: 0 })
    expect(await numbersIn(location)).toEqual([0])
  })

  it('commits what waits on SIGTERM', async () => {
    const [topic, location] = [await newTopic(), newLocation()]
    await topic.send(numbered(0, 3))
    const run = await startIngest([topic.name, location])
    await until('waiting messages', () => run.metrics.includes('kafka_delta_ingest.buffered.record_batches:1|g'))
    expect(run.output).not.toContain('Committed')
    expect(await run.stop('SIGTERM')).toMatchObject({ code: 0 })
    expect(await numbersIn(location)).toEqual([0, 1, 2])
  })
})
