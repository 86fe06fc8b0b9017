import { join } from 'node:path'
import { codec, group, stream, table } from 'millrace'
import { avro, schemaRegistry } from 'millrace/avro'
import { deltaSink } from 'millrace/sink'
import { expect, test } from 'vitest'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { until } from '../support/until.ts'
import { describeOnLog, entriesOf, World } from '../support/world.ts'
import { framed, record, registryForTest } from './support.ts'

const BIG = 2n ** 62n + 1n
const key = record('Key', { region: 'string', id: 'long' })
const payment = record('Payment', { cents: 'long' })
const EU = { region: 'eu', id: BIG }

const paid = (id, cents) => framed(id, avro.plain(payment).encode({ cents }))

/** A topic with these records, and a registry that has `payment` as id 1. */
async function setUp(pairs, settings = {}) {
  const world = new World()
  const server = await registryForTest()
  const topic = world.name('payments')
  server.add(`${topic}-value`, payment)
  await world.createTopic(topic, 1, settings)
  await world.write(topic, 0, pairs)
  const retries = () => world.logLines.filter(({ message }) => /is retried: .*HTTP 503/.test(message)).length
  /** Ends an outage, once the app has met it three more times. */
  const recover = async (meanwhile = () => {}) => {
    const before = retries()
    await until('retries', () => retries() >= before + 3)
    await meanwhile()
    server.fault = undefined
  }
  return { world, server, topic, recover, registry: () => schemaRegistry({ url: server.url }) }
}

const GOOD_AND_BAD = [
  ['a', paid(1, BIG)],
  ['unknown id', paid(77, 1n)],
  ['garbage', 'not Avro'],
  ['b', paid(1, 2n)],
]

describeOnLog('Avro in an app', () => {
  test('a group waits out an outage, and dead-letters only the bad messages', async () => {
    const { world, server, topic, recover, registry } = await setUp(GOOD_AND_BAD)
    const seen = []
    const copy = group(world.name('copy'), { onError: 'dead-letter' }).on(
      stream(topic, registry().avro()),
      (ctx, value) => {
        seen.push([ctx.key, value.cents])
      },
    )
    const app = world.app({ partitions: 1 })
    app.processor(copy)
    server.fault = 503
    await app.start()
    await recover(() => expect(seen).toEqual([]))
    await app.drain()
    await app.stop()
    expect(Object.fromEntries(seen)).toEqual({ a: BIG, b: 2n })
    expect((await world.read(copy.deadLetters.name)).map(({ key }) => key)).toEqual(['unknown id', 'garbage'])
  })

  test('a view waits out an outage, for fetched values and after a restart for stored ones', async () => {
    const { world, server, topic, recover, registry } = await setUp([['a', paid(1, BIG)]], {
      'cleanup.policy': 'compact',
    })
    for (let run = 0; run < 2; run++) {
      const app = world.app()
      const view = app.view(table(topic, registry().avro()))
      server.fault = 503
      await Promise.all([app.start(), recover(() => expect(view.ready).toBe(false))])
      expect(await view.get('a')).toEqual({ cents: BIG })
      await app.stop()
    }
  })

  test.skipIf(!haveDeltaRs()).for(['append', 'mirror'])(
    'a sink (%s) waits out an outage, and dead-letters only the bad messages',
    async (mode) => {
      const { world, server, topic, recover, registry } = await setUp(GOOD_AND_BAD)
      const [location, rejected] = ['table', 'rejected'].map((name) => join(world.dataDir, name))
      const app = world.app()
      const options = { location, mode, flushIntervalMs: 0, deadLetters: { location: rejected } }
      app.processor(deltaSink(stream(topic, registry().avro()), options))
      server.fault = 503
      await Promise.all([app.start(), recover()])
      await app.drain()
      const rows = await readWithDeltaRs(location)
      expect(Object.fromEntries(rows.map(({ key, cents }) => [key, cents]))).toEqual({ a: BIG, b: 2 })
      expect((await readWithDeltaRs(rejected)).map(({ offset }) => offset).sort()).toEqual([1, 2])
    },
  )

  test.skipIf(!haveDeltaRs())("a sink keeps every digit of the registry's JSON", async () => {
    const text = `{"cents":${BIG},"rate":0.123456789012345678901}`
    const { world, server, topic, registry } = await setUp([['a', framed(2, text)]])
    server.add('json', { type: 'object' }, { schemaType: 'JSON' })
    const location = join(world.dataDir, 'table')
    const app = world.app()
    const schema = { cents: 'long', rate: 'decimal(22,21)' }
    app.processor(deltaSink(stream(topic, registry().json()), { location, schema }))
    await app.start()
    await app.drain()
    expect(await readWithDeltaRs(location)).toEqual([{ key: 'a', cents: BIG, rate: '0.123456789012345678901' }])
  })

  test('an id that was unknown is asked for again', async () => {
    const { world, server, topic, registry } = await setUp([['early', paid(2, 1n)]])
    const seen = []
    const app = world.app()
    const emitter = app.emitter(stream(topic, codec.bytes))
    app.processor(
      group(world.name('g'), { onError: 'skip' }).on(
        stream(topic, registry().avro()),
        (ctx) => void seen.push(ctx.key),
      ),
    )
    await app.start()
    await app.drain()
    server.add(`${topic}-value`, { ...payment, doc: 'second' })
    await emitter.emit('late', paid(2, 1n))
    await app.drain()
    expect(seen).toEqual(['late'])
  })

  test('a view keeps only the last unknown ids, and asks for them only at its next start', async () => {
    const garbage = Array.from({ length: 100 }, (_, index) => [`bad${index}`, paid(1000 + index, 1n)])
    const { world, server, topic, registry } = await setUp([['a', paid(1, 1n)], ...garbage, ['early', paid(2, 2n)]], {
      'cleanup.policy': 'compact',
    })
    const start = async () => {
      const app = world.app()
      const view = app.view(table(topic, registry().avro()))
      const emitter = app.emitter(table(topic, codec.bytes))
      await app.start()
      return { app, view, emitter, asked: server.requests.splice(0).length }
    }
    const first = await start()
    await first.emitter.emit('b', paid(1, 3n))
    await first.app.drain()
    await first.app.stop()
    expect([first.asked, server.requests.length]).toEqual([102, 0])

    server.add(`${topic}-value`, { ...payment, doc: 'second' })
    const { view, asked } = await start()
    expect(asked).toBe(33)
    expect([await view.get('a'), await view.get('early')]).toEqual([{ cents: 1n }, { cents: 2n }])
  })

  test('Avro keys and values go through an emitter, a group table and a view, and survive a rebuild', async () => {
    const world = new World()
    const server = await registryForTest()
    const run = async (total) => {
      const registry = schemaRegistry({ url: server.url })
      const payments = stream(world.name('in'), registry.avro({ schema: payment }), {
        key: registry.avro({ schema: key }),
      })
      const totals = group(world.name('totals'), {
        table: table(world.name('sums'), registry.avro({ schema: total }), { key: payments.key }),
      }).on(payments, (ctx, { cents }) => ctx.setValue({ ...ctx.value(), sum: (ctx.value()?.sum ?? 0n) + cents }))
      const app = world.app()
      const [emitter, view] = [app.emitter(payments), app.view(totals.table)]
      app.processor(totals)
      await app.start()
      await emitter.emit(EU, { cents: 2n ** 60n + 1n })
      await app.drain()
      const entries = await entriesOf(view)
      expect(await view.get({ id: BIG, region: 'eu' })).toEqual(entries[0][1])
      await app.stop()
      return entries
    }
    const wider = record('Total', { sum: 'long', currency: { type: 'string', default: 'EUR' } })
    expect(await run(record('Total', { sum: 'long' }))).toEqual([[EU, { sum: 2n ** 60n + 1n }]])
    expect(await run(wider)).toEqual([[EU, { sum: 2n ** 61n + 2n, currency: 'EUR' }]])
    world.deleteStores()
    expect(await run(wider)).toEqual([[EU, { sum: 3n * 2n ** 60n + 3n, currency: 'EUR' }]])
  })

  test('only a writer registers its schema, and a refusal stops its start', async () => {
    const { world, server, topic, registry } = await setUp([['a', paid(1, 1n)]])
    const source = () => stream(topic, registry().avro({ schema: record('Payment', { cents: 'double' }) }))
    server.frozen.add(`${topic}-value`)
    const reader = world.app()
    reader.processor(group(world.name('g'), {}).on(source(), () => {}))
    await reader.start()
    await reader.drain()
    await reader.stop()
    expect(server.requests).toEqual(['GET /schemas/ids/1'])

    const writer = world.app()
    writer.emitter(source())
    await expect(writer.start()).rejects.toThrow('Incompatible schema')
  })

  test('an app stops while the registry is silent', async () => {
    const { world, server, topic } = await setUp([['a', paid(1, 1n)]])
    const app = world.app()
    const source = stream(topic, schemaRegistry({ url: server.url, timeoutMs: 600_000 }).avro())
    app.processor(group(world.name('g'), {}).on(source, () => {}))
    server.fault = 'hang'
    await app.start()
    await until('the request', () => server.requests.length > 0)
    await app.stop()
    expect(app.status().state).toBe('stopped')
  })
})
