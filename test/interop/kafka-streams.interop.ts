import { codec, group, stream, table } from 'millrace'
import { beforeAll, describe, expect, test } from 'vitest'
import { brokers } from '../support/kafka/shared-broker.ts'
import { World } from '../support/world.ts'
import { buildKafkaStreams, canBuildKafkaStreams } from './build/kafka-streams.ts'
import { startPeer } from './peer.ts'
import { contentsOf, emitAll, eventually, increment, KEYS, PARTITIONS, progressOf, someKeys, tally } from './support.ts'

describe.skipIf(!brokers || !canBuildKafkaStreams('the Kafka Streams tests'))('Kafka Streams', () => {
  let command
  beforeAll(async () => {
    const source = new URL('peers/streams/StreamsPeer.java', import.meta.url)
    command = await buildKafkaStreams(source, ['-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'])
  })

  async function startJava(args, settings) {
    const all = Object.entries({ 'bootstrap.servers': brokers.join(), ...settings })
    const peer = startPeer([...command, ...args, ...all.map((setting) => setting.join('='))])
    await peer.ready()
    return peer
  }

  /** Streams runs as the application `streams`, in a folder and under a member id that a restart keeps. */
  async function setUp() {
    const world = new World(brokers)
    const id = world.name('streams')
    const words = stream(world.name('words'), codec.string, { partitions: PARTITIONS })
    const writer = world.instance('writer')
    const emitter = writer.emitter(words)
    await writer.start()
    const own = { 'application.id': id, 'state.dir': `${world.dataDir}/streams`, 'group.instance.id': 'only' }
    return {
      world,
      words,
      emitter,
      counts: table(`${id}-counts-changelog`, codec.long),
      startStreams: (args, settings = {}) => startJava(args, { ...own, ...settings }),
    }
  }

  test('we view and join its changelog', async () => {
    const { world, words, emitter, counts, startStreams } = await setUp()
    const keys = ['', ...someKeys(3000)]
    await emitAll(
      emitter,
      keys.map((key, n) => [`${n}`, key]),
    )
    await startStreams(['count-values', words.name])

    const questions = stream(world.name('questions'), codec.string)
    const answers = group(world.name('answers'), { table: codec.long, joins: [counts] }).on(questions, (ctx) =>
      ctx.setValue(ctx.join(counts) ?? -1n),
    )
    const app = world.app()
    const [theirs, joined, asker] = [app.view(counts), app.view(answers.table), app.emitter(questions)]
    app.processor(answers)
    await app.start()
    await eventually(() => contentsOf(theirs)).toEqual(tally(keys))

    await emitAll(
      asker,
      ['', 'absent', ...KEYS].map((key) => [key, '?']),
    )
    await app.drain()
    expect(await contentsOf(joined)).toEqual({ ...tally(keys), absent: -1n })
  })

  test('a view never shows what it wrote in a transaction that its crash aborted', async () => {
    const { world, words, emitter, counts, startStreams } = await setUp()
    const unending = {
      'commit.interval.ms': 600_000,
      'producer.transaction.timeout.ms': 600_000,
      'statestore.cache.max.bytes': 0,
    }
    const crashing = await startStreams(['count', words.name], unending)
    const app = world.app()
    const view = app.view(counts)
    const changes = []
    view.subscribe((change) => changes.push(change))
    await app.start()

    const keys = someKeys(1000)
    await emitAll(
      emitter,
      keys.map((key) => [key, 'word']),
    )
    const places = Array.from({ length: PARTITIONS }, (_, partition) => ({ topic: counts.name, partition }))
    const ends = () => world.withLog((log) => log.highWatermarks(places))
    await eventually(async () => (await ends()).reduce((sum, end) => sum + end)).toBe(keys.length)
    await crashing.kill()
    const aborted = await ends()

    await startStreams(['count', words.name])
    await eventually(() => contentsOf(view)).toEqual(tally(keys))
    expect(changes.filter(({ partition, offset }) => offset < aborted[partition])).toEqual([])
  })

  test('it joins our exactly-once table, deletes included', async () => {
    const { world, words, emitter, startStreams } = await setUp()
    const counter = group(world.name('counter'), { table: codec.long }).on(words, (ctx, word) => {
      if (word === 'delete') ctx.delete()
      else if (word === 'lowest') ctx.setValue(-(2n ** 63n))
      else increment(ctx)
    })
    const questions = stream(world.name('questions'), codec.string, { partitions: PARTITIONS })
    const answers = stream(world.name('answers'), codec.string)
    const app = world.app({ compression: 'zstd' })
    const asker = app.emitter(questions)
    app.processor(counter)
    await app.start()
    await world.createTopic(answers.name, 1)
    const keys = ['', ...someKeys(3000)]
    await emitAll(
      emitter,
      keys.map((key) => [key, 'word']),
    )
    await app.drain()
    await emitAll(emitter, [
      ['abc', 'delete'],
      ['foobar', 'lowest'],
    ])
    await app.drain()

    // Streams takes records in timestamp order, so these later ones meet the whole table.
    await emitAll(
      asker,
      ['', ...KEYS].map((key, n) => [`${n}`, key]),
    )
    await startStreams(['join', questions.name, counter.table.name, answers.name])
    const expected = Object.entries({ ...tally(keys), abc: null, foobar: -(2n ** 63n) })
    const answered = async () =>
      Object.fromEntries((await world.read(answers.name)).map(({ key, value }) => [key, value]))
    await eventually(answered).toEqual(Object.fromEntries(expected.map(([key, count]) => [key, String(count)])))
  })

  test('a group goes on from its offsets and its changelog', async () => {
    const { world, words, emitter, counts, startStreams } = await setUp()
    const keys = someKeys(1000)
    const records = keys.map((key) => [key, 'word'])
    await emitAll(emitter, records)
    const streams = await startStreams(['count', words.name])
    await eventually(async () => (await progressOf(world.name('streams'), words.name)).committed).toBe(keys.length)
    await streams.stop()
    await emitAll(emitter, records)

    const counter = group(world.name('counter'), { table: codec.long, joins: [counts] }).on(words, (ctx) =>
      ctx.setValue((ctx.value() ?? ctx.join(counts) ?? 0n) + 1n),
    )
    await world.withAdmin(async (admin) => {
      const [offsets] = await admin.fetchOffsets({ groupId: world.name('streams'), topics: [words.name] })
      await admin.setOffsets({ groupId: counter.name, ...offsets })
    })
    const app = world.app()
    const view = app.view(counter.table)
    app.processor(counter)
    await app.start()
    await app.drain()
    expect(await contentsOf(view)).toEqual(tally([...keys, ...keys]))
  })

  test.each(['classic', 'consumer'])('we refuse a group in which Java speaks the %s protocol', async (protocol) => {
    const { world, words } = await setUp()
    const name = world.name('shared')
    const java = await startJava(['consume', words.name], { 'group.id': name, 'group.protocol': protocol })
    const counter = group(name, { table: codec.long }).on(words, increment)
    const refused = world.instance('refused')
    refused.processor(counter)
    await expect(refused.start()).rejects.toMatchObject({
      code: 'BROKER_REFUSED',
      place: { group: name },
      message: expect.stringContaining('Another kind of consumer'),
    })

    await java.stop()
    const admitted = world.instance('admitted')
    admitted.processor(counter)
    await admitted.start()
    expect(admitted.status().processors[0].partitions).toHaveLength(PARTITIONS)
  })
})
