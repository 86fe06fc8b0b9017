import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { avro, schemaRegistry } from 'millrace/avro'
import { describe, expect, test } from 'vitest'
import { ordersSink } from '../../examples/02-debezium/orders.ts'
import { haveDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { World } from '../support/world.ts'
import { cwd, EXAMPLE, FINAL_ROWS, rowsAt } from './debezium/support.ts'
import { framed, registryForTest } from './support.ts'

const { keySchemas, valueSchemas, events } = JSON.parse(
  readFileSync(join(cwd, 'examples/02-debezium/recording.json'), 'utf8'),
)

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
    const args = [...EXAMPLE, ...flags]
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
