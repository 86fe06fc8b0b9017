import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { avro, schemaRegistry } from 'millrace/avro'
import { describe, expect, test } from 'vitest'
import { ordersSink } from '../../examples/02-debezium/orders.ts'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { World } from '../support/world.ts'
import { framed, registryForTest } from './support.ts'

const cwd = fileURLToPath(new URL('../..', import.meta.url))
const { keySchemas, valueSchemas, events } = JSON.parse(
  readFileSync(join(cwd, 'examples/02-debezium/recording.json'), 'utf8'),
)

const order = (region, id, customer, total, more = {}) => ({
  ...{ region, id, customer, total },
  ...{ exchange_rate: null, due_on: null, pickup_time: null, packed_at: null, placed_at: null, paid_at: null },
  ...more,
})

// What orders.sql leaves in PostgreSQL, by customer.
const FINAL_ROWS = [
  order('eu', 1, 'Harbour Books', '21.50', {
    exchange_rate: '1.084200000000',
    due_on: '2024-03-08',
    pickup_time: '09:30:00.000000',
    packed_at: '2024-02-28T16:00:00.123000',
    placed_at: '2024-02-27T08:15:30.123456',
    paid_at: '2024-02-27T08:16:00.654321Z',
  }),
  order('us', 9007199254740993n, 'Long Haul', '123456789012345678.91', {
    exchange_rate: '123456.123456789012',
    due_on: '9999-12-31',
    pickup_time: '00:00:00.000000',
    placed_at: '9999-12-31T23:59:59.999999',
  }),
  order('us', 1, 'Mill & Co', '-0.05', {
    exchange_rate: '-0.000000000001',
    due_on: '1969-12-31',
    pickup_time: '23:59:59.999999',
    packed_at: '1969-12-31T23:59:59.999000',
    placed_at: '1969-12-31T23:59:59.999999',
    paid_at: '1969-12-31T23:59:59.999999Z',
  }),
  order('ca', 7, 'North Yard', '12.00'),
  order('us', 9007199254740992n, 'Quarry Ltd again', '-1.29'),
]

const rowsAt = async (location) => (await readWithDeltaRs(location)).sort((a, b) => (a.customer < b.customer ? -1 : 1))

test("Java's Avro bytes of each recorded event are decoded and encoded again unchanged", () => {
  const codec = avro.plain(valueSchemas.avro)
  const written = events.flatMap(({ value }) => value?.avro ?? [])
  expect(written).toHaveLength(12)
  expect(written.map((text) => codec.encode(codec.decode(Buffer.from(text, 'base64'))).toString('base64'))).toEqual(
    written,
  )
})

describe.skipIf(!haveDeltaRs())('the Debezium example', () => {
  test.for(['json', 'json-envelope', 'avro'])('leaves the current rows from %s events', async (format) => {
    const dataDir = tempFolder()
    const flags = ['--format', format, '--data-dir', dataDir, '--registry', (await registryForTest()).url]
    const args = ['--import', 'tsx', 'examples/02-debezium/main.ts', ...flags]
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, timeout: 100_000 })
    expect(stdout).toContain('Applied 15 events')
    expect(await rowsAt(join(dataDir, 'delta', 'orders'))).toEqual(FINAL_ROWS)
  })

  test.for([
    { without: 'tombstones', keep: ({ value }) => value !== null },
    { without: 'delete events', keep: ({ value }) => !value?.json.includes('"op":"d"') },
  ])("applies changes to a committed snapshot without $without, when the key's schema id changes", async ({ keep }) => {
    const world = new World()
    const registry = await registryForTest()
    const location = join(world.dataDir, 'orders')
    const valueId = registry.add('orders-value', valueSchemas.avro)
    const apply = async (some, keySchema) => {
      const keyId = registry.add('orders-key', keySchema)
      const wire = (id, part) => part && framed(id, Buffer.from(part.avro, 'base64'))
      await world.write(
        'orders',
        0,
        some.map(({ key, value }) => [wire(keyId, key), wire(valueId, value)]),
      )
      const app = world.app()
      app.processor(ordersSink('orders', { name: 'avro', registry: schemaRegistry({ url: registry.url }) }, location))
      await app.start()
      await app.drain()
      await app.stop()
      return rowsAt(location)
    }
    await world.createTopic('orders', 1)
    const snapshot = await apply(events.slice(0, 4), keySchemas.avro)
    expect(snapshot.map(({ customer }) => customer)).toEqual(['Café Süd', 'Harbour Books', 'Mill & Co', 'North Yard'])
    expect(await apply(events.slice(4).filter(keep), { ...JSON.parse(keySchemas.avro), doc: 'new' })).toEqual(
      FINAL_ROWS,
    )
  })
})
