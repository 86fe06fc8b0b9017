import { codec, group, table } from 'millrace'
import { expect, test } from 'vitest'
import { allAt, ones, running } from '../engine/counter.ts'
import { until } from '../support/until.ts'
import { describeOnLog, World } from '../support/world.ts'
import { visited } from './visitors.ts'

const KEYS = 10_000

describeOnLog('a visit on several instances', () => {
  test('gives each key one turn while they come and go', async () => {
    const world = new World()
    let isSlow = true
    const before = () => (isSlow ? until('the rebalances', () => !isSlow, 5).catch(() => {}) : undefined)
    const { start, receipts } = visited(world, { before })
    const instance = (name) => start(world.instance(name, { partitions: 4 }))
    const visiting = ({ app }) => until('visits', () => app.status().processors[0].counts.processed > 20)
    const first = await instance('first')
    await first.seed(KEYS)
    const { done, progress } = await first.visit('x')
    const second = await instance('second')
    await visiting(second)
    await second.app.stop()
    const third = await instance('third')
    await visiting(third)
    expect([progress().partitionsDone, running(third.app).length > 0]).toEqual([0, true])
    isSlow = false

    expect(await done).toEqual({ keys: KEYS, partitions: 4, partitionsDone: 4 })
    const keys = (await world.read(receipts.name)).map(({ key }) => key)
    expect([keys.length, new Set(keys).size]).toEqual([KEYS, KEYS])
    expect(await third.drained()).toEqual(allAt(KEYS, { records: 1, marks: ['x'] }))
  })
})

describeOnLog('a group on several instances', () => {
  test('gains its first visitor in a rolling upgrade, with its table in memory', async () => {
    const world = new World()
    const held = table(world.name('held'), codec.json(), { store: 'memory' })
    const { start, definition, input } = visited(world, { table: held })
    const old = world.instance('old')
    const emitter = old.emitter(input)
    old.processor(group(definition.name, { table: held }).on(input, (ctx) => ctx.setValue({ records: 1, marks: [] })))
    await old.start()
    await Promise.all(ones(40).map(([key]) => emitter.emit(key, 1)))
    await old.drain()
    const upgraded = await start(world.instance('upgraded'))
    await until('a partition each', () => running(old).length === 1 && running(upgraded.app).length === 1)
    const { done } = await upgraded.visit('x')
    await old.stop()
    await old.done
    expect((await done).keys).toBe(40)
    expect(await upgraded.drained()).toEqual(allAt(40, { records: 1, marks: ['x'] }))
  })
})
