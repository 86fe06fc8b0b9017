import { codec, goka } from 'millrace'
import { beforeAll, describe, expect, test } from 'vitest'
import {
  ALL_KEYS,
  buildGoka,
  canRunGoka,
  clickCounter,
  contentsOfGoka,
  countsAfter,
  someClicks,
  startGoka,
} from './goka-support.ts'
import { contentsOf, emitAll, eventually, PARTITIONS } from './support.ts'

const questions = ALL_KEYS.map((key) => [key, '?'])

describe.skipIf(!canRunGoka)('tables shared with Goka', () => {
  beforeAll(buildGoka)

  test("we view, join and look up a Goka group's table", async () => {
    const { world, clicks, counter } = await clickCounter()
    await startGoka('count', counter.name, clicks.name)
    const records = someClicks(3000)
    await (await startGoka('emit', clicks.name)).ask(records)

    const theirs = goka.table(`${counter.name}-table`, codec.int64)
    const asked = goka.stream(world.name('questions'), codec.string)
    const answers = goka
      .group(world.name('answers'), { table: codec.string, joins: [theirs], lookups: [theirs] })
      .on(asked, (ctx) => ctx.setValue(`${ctx.join(theirs)} ${ctx.lookup(theirs, 'ключ')}`))
    const app = world.app()
    const [view, answered, asker] = [app.view(theirs), app.view(answers.table), app.emitter(asked)]
    app.processor(answers)
    await app.start()
    const counts = countsAfter(records)
    await eventually(() => contentsOf(view)).toEqual(counts)

    await emitAll(asker, questions)
    await app.drain()
    const expected = ALL_KEYS.map((key) => [key, `${counts[key]} ${counts.ключ}`])
    expect(await contentsOf(answered)).toEqual(Object.fromEntries(expected))
  })

  async function ourCounter(appOptions = {}) {
    const { world, clicks, counter } = await clickCounter()
    const app = world.app(appOptions)
    const emitter = app.emitter(clicks)
    app.processor(counter)
    await app.start()
    const records = someClicks(3000)
    const countThem = async () => {
      await emitAll(emitter, records)
      await app.drain()
    }
    await countThem()
    return { world, counter, records, countThem }
  }

  test.each(['none', 'gzip', 'snappy', 'lz4', 'zstd'])(
    'Goka restores and follows our table, written with compression %s',
    async (compression) => {
      const { counter, records, countThem } = await ourCounter({ compression })
      const view = await startGoka('view', counter.table.name)
      expect(await contentsOfGoka(view)).toEqual(countsAfter(records))
      await countThem()
      await eventually(() => contentsOfGoka(view)).toEqual(countsAfter([...records, ...records]))
    },
  )

  test('a Goka group joins our table, on a stream that we write', async () => {
    const { world, counter, records } = await ourCounter()
    const asked = goka.stream(world.name('questions'), codec.string, { partitions: PARTITIONS })
    const app = world.instance('asker')
    const asker = app.emitter(asked)
    await app.start()
    const joiner = world.name('joiner')
    await startGoka('join', joiner, asked.name, counter.table.name)
    const view = await startGoka('view', `${joiner}-table`)
    await emitAll(asker, questions)
    await eventually(() => contentsOfGoka(view)).toEqual({ ...countsAfter(records), deleted: -1n })
  })
})
