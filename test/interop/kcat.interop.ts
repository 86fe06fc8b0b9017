import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { codec, group, stream } from 'millrace'
import { describe, expect, test } from 'vitest'
import { condaProgram } from '../support/conda.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { commandWorks, prerequisite } from '../support/prerequisite.ts'
import { World } from '../support/world.ts'
import { contentsOf, emitAll, increment, PARTITIONS, someKeys, tally } from './support.ts'

const COMPRESSIONS = ['none', 'gzip', 'snappy', 'lz4', 'zstd']
const program = commandWorks('kcat', '-V') ? 'kcat' : condaProgram('kafkacat', 'kcat')
const present = prerequisite(program !== undefined, 'the kcat tests', 'install kcat, or micromamba.')

function kcat(topic, args, input = '') {
  // An empty configuration file keeps the user's own out.
  const all = ['-F', '/dev/null', '-b', brokers.join(), '-t', topic, ...args]
  const running = promisify(execFile)(program, all, { maxBuffer: 1 << 26, timeout: 120_000 })
  running.child.stdin.end(input)
  return running
}

const produce = (topic, records, ...args) =>
  kcat(topic, ['-P', '-K', '\t', ...args], records.map((record) => `${record.join('\t')}\n`).join(''))

/** The topic's records, and the compressions that librdkafka says it met in the stored batches. */
async function consume(topic) {
  const { stdout, stderr } = await kcat(topic, ['-C', '-e', '-d', 'fetch', '-f', '%k\t%s\n'])
  const met = [...stderr.matchAll(/Enqueue [1-9]\d* message.* (\w+)\)$/gm)].map(([, name]) => name)
  const records = stdout.split('\n').slice(0, -1)
  return {
    records: records.map((line) => line.split('\t')),
    met: met.map((name) => name.replace('uncompressed', 'none')),
  }
}

const keys = someKeys(6000)
/** Long enough for a batch to span several blocks of snappy and lz4. */
const records = keys.map((key, n) => [key, `${n} ${'wörd '.repeat(20 + (n % 40))}`])

describe.skipIf(!brokers || !present)('kcat', () => {
  async function setUp(partitioner) {
    const world = new World(brokers)
    const input = stream(world.name('input'), codec.string, { partitioner })
    await world.createTopic(input.name, PARTITIONS)
    return { world, input }
  }

  async function count(world, input, handler = increment) {
    const counter = group(world.name('counter'), { table: codec.int64 }).on(input, handler)
    const app = world.app()
    const view = app.view(counter.table)
    app.processor(counter)
    await app.start()
    await app.drain()
    return contentsOf(view)
  }

  test.each(COMPRESSIONS)('we process what it writes with compression %s', async (compression) => {
    const { world, input } = await setUp('crc32')
    await produce(input.name, records, '-z', compression, '-H', 'from=kcat', '-X', 'linger.ms=200')
    // librdkafka falls back to no compression without a word, which would test nothing.
    expect((await consume(input.name)).met).toContain(compression)

    const seen = []
    const counts = await count(world, input, (ctx, value) => {
      seen[Number.parseInt(value, 10)] = [ctx.key, value, `${ctx.headers.from}`]
      increment(ctx)
    })
    expect(counts).toEqual(tally(keys))
    expect(seen).toEqual(records.map((record) => [...record, 'kcat']))
  })

  test.each(COMPRESSIONS)('it reads what our transactions write with compression %s', async (compression) => {
    const { world, input } = await setUp('murmur2')
    const output = stream(world.name('output'), codec.string)
    const app = world.app({ compression })
    const emitter = app.emitter(input)
    app.processor(
      group(world.name('copier'), { outputs: [output] }).on(input, (ctx, text) => ctx.emit(output, ctx.key, text)),
    )
    await app.start()
    await emitAll(emitter, records)
    await app.drain()
    const read = await consume(output.name)
    expect(read.met).toContain(compression)
    expect(read.records.sort()).toEqual(records.toSorted())
  })

  // A group with a table checks the partition of every record.
  test.each([
    ['murmur2', 'murmur2'],
    ['fnv1a', 'fnv1a'],
    ['crc32', 'consistent'],
  ])("our %s is librdkafka's %s, for the empty key too", async (ours, theirs) => {
    const { world, input } = await setUp(ours)
    await produce(input.name, [['', 'empty'], ...records], '-X', `partitioner=${theirs}`)
    expect(await count(world, input)).toEqual(tally(['', ...keys]))
  })

  test('a group with the default partitioner stops, and names the one that fits', async () => {
    const { world, input } = await setUp(undefined)
    await produce(input.name, records, '-X', 'linger.ms=200')
    await expect(count(world, input)).rejects.toMatchObject({
      code: 'WRONG_PARTITIONER',
      message: expect.stringContaining("fit 'crc32':"),
    })
  })
})
