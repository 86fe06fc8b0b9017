import { setTimeout as delay } from 'node:timers/promises'
import { codec, group, stream } from 'millrace'
import { expect, test } from 'vitest'
import { until } from '../support/until.ts'
import { describeOnLog, World } from '../support/world.ts'
import { countsOf, seeded } from './support.ts'

describeOnLog('a partition that moves while its keys overlap', () => {
  test('takes its stream time along, and no record is lost, doubled or run twice', async () => {
    const world = new World()
    const chance = seeded(1)
    const input = stream(world.name('in'), codec.json(), { partitions: 4, timestamp: (value) => value.at })
    const output = stream(world.name('out'), codec.json(), { partitions: 1, settings: { 'retention.ms': -1 } })
    let runs = 0
    const definition = group(world.name('g'), { table: codec.json(), outputs: [output], concurrency: 8 }).on(
      input,
      async (ctx, { index }) => {
        const count = (ctx.value() ?? 0) + 1
        runs++
        await delay(chance(20))
        ctx.setValue(count)
        ctx.emit(output, ctx.key, { index, count, streamTime: ctx.streamTime })
      },
    )
    const writer = world.instance('writer')
    const emitter = writer.emitter(input)
    const [first, second] = ['first', 'second'].map((name) => world.instance(name))
    for (const app of [first, second]) app.processor(definition)
    await Promise.all([writer.start(), first.start()])

    // Time runs backwards, so a task that had forgotten its stream time would report a lower one.
    const expected = []
    const counts = new Map()
    const streamTimes = new Map()
    const sendSome = async () => {
      const sent = Array.from({ length: 40 }, (_, step) => ({ key: `k${chance(20)}`, index: expected.length + step }))
      const places = await Promise.all(sent.map(({ key, index }) => emitter.emit(key, { index, at: 1e9 - index })))
      for (const [step, { key, index }] of sent.entries()) {
        const { partition } = places[step]
        counts.set(key, (counts.get(key) ?? 0) + 1)
        if (!streamTimes.has(partition)) streamTimes.set(partition, 1e9 - index)
        expected.push({ index, count: counts.get(key), streamTime: streamTimes.get(partition) })
      }
    }
    await sendSome()
    await second.start()
    await until('the second instance to share the work', () => sendSome().then(() => countsOf(second).processed > 0))
    await sendSome()
    await first.stop()
    await sendSome()
    await second.drain()

    const written = (await world.read(output.name)).map(({ value }) => JSON.parse(value))
    expect(written.sort((a, b) => a.index - b.index)).toEqual(expected)
    expect(runs).toBe(expected.length)
  })
})
