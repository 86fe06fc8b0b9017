import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import avsc from 'avsc'
import { avro } from 'millrace/avro'
import { describe, expect, it, onTestFinished } from 'vitest'
import { startRegistry } from '../avro/registry-server.ts'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { tempFolder } from '../support/temp.ts'
import { askFormerWriter } from './former-writer.ts'
import { ingest, newLocation, newTable, newTopic, sortedBy, startIngest } from './support.ts'

const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
})
const ORDER = record('Order', {
  n: 'int',
  at: { type: 'long', logicalType: 'timestamp-millis' },
  stars: ['null', 'int'],
})
const AT = '2021-09-08T11:11:11.123Z'
const order = (n) => ({ n, at: AT, stars: n === 1 ? null : 5 })
const row = (n) => ({ ...order(n), at: '2021-09-08T11:11:11.123000Z' })
const rowsIn = async (location) => sortedBy('n', await readWithDeltaRs(location))

const withId = (id, bytes) => Buffer.concat([Buffer.of(0, 0, 0, 0, id), Buffer.from(bytes)])
const registered = (id, schema, value) => withId(id, avsc.Type.forSchema(schema).toBuffer(value))

async function newRegistry(options) {
  const registry = await startRegistry(options)
  onTestFinished(() => registry.close())
  return registry
}

describe.skipIf(!brokers || !haveDeltaRs())('ingest of other formats', () => {
  it("reads a registry's Avro after an outage, with a password that it never prints", async () => {
    const registry = await newRegistry({ authorization: `Basic ${btoa('user:hush-hush')}` })
    const [topic, location, letters] = [await newTopic(), newLocation(), newLocation()]
    const id = registry.add('orders-value', ORDER)
    const encode = (n) => registered(id, ORDER, { ...order(n), at: Date.parse(AT) })
    await topic.send([encode(1), withId(99, 'x'), encode(2)])
    registry.fault = 503
    const url = registry.url.replace('//', '//user:hush-hush@')
    const run = await startIngest([topic.name, location, '--avro', url, '--dlq_table_location', letters, '-e'])
    await run.logs('is retried')
    registry.fault = undefined
    expect(await run.ended).toMatchObject({ code: 0, output: expect.not.stringContaining('hush') })
    expect(await rowsIn(location)).toEqual([row(1), row(2)])
    expect(await askFormerWriter({ op: 'types', location })).toEqual({
      n: 'integer',
      at: 'timestamp',
      stars: 'integer',
    })
    expect(await readWithDeltaRs(letters)).toMatchObject([{ kafka_offset: 1 }])
  })

  it("reads a registry's JSON, with every digit", async () => {
    const registry = await newRegistry({ authorization: `Basic ${btoa('user:hush')}` })
    const [topic, location] = [await newTopic(), newLocation()]
    const id = registry.add('n-value', { type: 'object' }, { schemaType: 'JSON' })
    await topic.send([withId(id, '{"n":9007199254740993}')])
    const env = { JSON_REGISTRY: registry.url, SCHEMA_REGISTRY_USERNAME: 'user', SCHEMA_REGISTRY_PASSWORD: 'hush' }
    await ingest([topic.name, location], { env })
    expect(await rowsIn(location)).toEqual([{ n: '9007199254740993.000000000000000000' }])
  })

  it('gives a row for each record of a container', async () => {
    const [topic, location] = [await newTopic(), newLocation()]
    const containers = avro.container({ schema: ORDER, many: true })
    await topic.send([containers.encode([order(1), order(2)]), containers.encode([]), containers.encode([order(3)])])
    await ingest([topic.name, location, '--avro', ''])
    expect(await rowsIn(location)).toEqual([row(1), row(2), row(3)])
  })

  it("reads single objects by a folder of schemas, into a table that holds Avro's times as numbers", async () => {
    const [topic, folder] = [await newTopic(), tempFolder()]
    const location = await newTable({ n: 'long', at: 'long', time: 'timestamp' })
    const older = record('Order', { n: 'int', at: 'long' })
    writeFileSync(join(folder, 'new.avsc'), JSON.stringify(ORDER))
    writeFileSync(join(folder, 'old.avsc'), JSON.stringify(older))
    const millis = Date.parse(AT)
    const encode = (schema, value) => avro.singleObject({ schema }).encode(value)
    await topic.send([encode(ORDER, order(1)), encode(older, { n: 2, at: BigInt(millis) })])
    await ingest([topic.name, location, '--soe-avro', folder, '-t', 'time: epoch_millis_to_micro(at)'])
    expect(await rowsIn(location)).toEqual([1, 2].map((n) => ({ n, at: millis, time: row(n).at })))
  })

  it("mirrors by a registry's key, whatever its schema id", async () => {
    const registry = await newRegistry()
    const [topic, location] = [await newTopic(), newLocation()]
    const [key, value] = [record('Key', { n: 'int' }), record('Value', { n: 'int', text: 'string' })]
    const keyIds = [key, { ...key, doc: 'again' }].map((schema) => registry.add('k', schema))
    const valueId = registry.add('v', value)
    const change = (version, n, text) => ({
      key: registered(keyIds[version], key, { n }),
      value: text ? registered(valueId, value, { n, text }) : null,
    })
    await topic.sendRecords([change(0, 1, 'a'), change(0, 2, 'b'), change(1, 1, 'c'), change(1, 2)])
    await ingest([topic.name, location, '--avro', registry.url, '--mode', 'mirror', '--key_format', 'registry'])
    expect(await rowsIn(location)).toEqual([{ n: 1, text: 'c' }])
  })
})
