import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { tempFolder } from '../support/temp.ts'
import { ingest, newLocation, newTopic, sortedBy, tryIngest } from './support.ts'

const changes = (...pairs) => pairs.map(([key, value]) => ({ key, value }))

describe.skipIf(!brokers || !haveDeltaRs())('ingest --mode mirror', () => {
  it('keeps a row for each key of a compacted topic, with no index left between runs', async () => {
    const [topic, location] = [await newTopic({ settings: { 'cleanup.policy': 'compact' } }), newLocation()]
    const args = [topic.name, location, '--mode', 'mirror', '-t', 'offset: kafka.offset']
    await topic.sendRecords(changes(['a', { n: 1 }], ['b', { n: 2 }], ['c', { n: 3 }]))
    expect(readdirSync((await ingest(args)).folder)).toEqual([])
    await topic.sendRecords(changes(['a', { n: 4 }], ['b', null]))
    await ingest(args)
    expect(sortedBy('key', await readWithDeltaRs(location))).toEqual([
      { key: 'a', n: 4, offset: 3 },
      { key: 'c', n: 3, offset: 2 },
    ])
  })

  it("makes columns of a JSON key's fields, and tells long keys apart", async () => {
    const [topic, location, folder] = [await newTopic(), newLocation(), tempFolder()]
    const [a, b] = ['{"id":9007199254740993,"of":"x"}', '{"id":9007199254740992,"of":"x"}']
    await topic.sendRecords(changes([a, { n: 1 }], [b, { n: 2 }], ['{"of":"x", "id":9007199254740993}', { n: 3 }]))
    await ingest([topic.name, location, '--mode', 'mirror', '--key_format', 'json', '--data_dir', folder])
    expect(sortedBy('n', await readWithDeltaRs(location))).toEqual([
      { id: 9007199254740992n, of: 'x', n: 2 },
      { id: 9007199254740993n, of: 'x', n: 3 },
    ])
    expect(readdirSync(folder)).toContain('stores')
  })

  it('alone needs a folder that can be written', async () => {
    const topic = await newTopic()
    await topic.sendRecords(changes(['a', { n: 1 }]))
    const env = { TMPDIR: join(tempFolder(), 'absent') }
    expect((await ingest([topic.name, newLocation()], { env })).output).toContain('rows=1')
    const run = await tryIngest([topic.name, newLocation(), '--mode', 'mirror'], { env })
    expect(run).toMatchObject({ code: 1, output: expect.stringContaining('give --data_dir') })
  })

  it('refuses to take a binary key for text', async () => {
    const [topic, location] = [await newTopic(), newLocation()]
    await topic.sendRecords(changes([Buffer.of(0, 0, 0, 0, 0, 0, 0, 7), { n: 1 }]))
    const args = [topic.name, location, '--mode', 'mirror', '--key_column', 'id']
    expect(await tryIngest(args)).toMatchObject({ code: 3, output: expect.stringContaining('--key_format') })
    await ingest([...args, '--key_format', 'long', '--deletion_vectors'])
    expect(await readWithDeltaRs(location)).toEqual([{ id: 7, n: 1 }])
  })
})
