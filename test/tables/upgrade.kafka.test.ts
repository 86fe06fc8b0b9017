import { expect, test } from 'vitest'
import { allAt, ones, running } from '../engine/counter.ts'
import { until } from '../support/until.ts'
import { describeOnLog, World } from '../support/world.ts'
import { contents, shapes } from './support.ts'

const KEYS = 40

async function setUp(options) {
  const world = new World()
  const shaped = shapes(world, options)
  const start = async (name, bank) => {
    const app = world.instance(name, { partitions: 4 })
    app.processor(bank)
    await app.start()
    return app
  }
  const outside = world.instance('outside', { partitions: 4 })
  const [emitter, view] = [outside.emitter(shaped.deposits), outside.view(shaped.second)]
  const round = () => Promise.all(ones(KEYS).map(([key, euros]) => emitter.emit(key, euros)))
  return { ...shaped, world, start, outside, view, round }
}

const shared = (...apps) => until('two partitions each', () => apps.every((app) => running(app).length === 2))

describeOnLog('a rolling upgrade of two instances', () => {
  test('loses no count under load, while both versions run', async () => {
    const { world, name, firstBank, secondBank, start, outside, view, round } = await setUp({ standbys: 1 })
    const [oldA, oldB] = [await start('a', firstBank), await start('b', firstBank)]
    await outside.start()
    await shared(oldA, oldB)
    let [rounds, stopping] = [0, false]
    const load = (async () => {
      for (; !stopping; rounds++) await round()
    })()
    const working = async (...apps) => {
      const commits = (app) => app.status().processors[0].counts.commits
      const before = apps.map(commits)
      await until('commits', () => apps.every((app, index) => commits(app) > before[index] + 2))
    }

    await working(oldA, oldB)
    await oldA.stop()
    const newA = await start('a', secondBank)
    await shared(newA, oldB)
    await working(newA, oldB)
    const lastByKey = new Map(
      (await world.read(name)).map(({ key, headers }) => [key, `${headers['millrace.version']}`]),
    )
    expect(new Set(lastByKey.values())).toEqual(new Set(['undefined', '2']))
    await oldB.stop()
    await oldB.done
    const newB = await start('b', secondBank)
    await shared(newA, newB)
    await working(newA, newB)
    stopping = true
    await load

    await newB.drain()
    await outside.drain()
    expect(await contents(view)).toEqual(allAt(KEYS, { cents: rounds * 100 }))
    expect(world.logged(/Rebuilding/)).toBe(false)
  })

  test('stops an old instance that is handed newer state, and loses nothing by it', async () => {
    const { firstBank, secondBank, start, outside, view, round } = await setUp({ onError: 'skip' })
    const [old, upgraded] = [await start('a', firstBank), await start('b', secondBank)]
    await outside.start()
    await shared(old, upgraded)
    await round()
    await upgraded.drain()
    await upgraded.stop()
    await round()
    await expect(old.done).rejects.toMatchObject({ code: 'STATE_TOO_NEW' })

    await (await start('a', secondBank)).drain()
    await outside.drain()
    expect(await contents(view)).toEqual(allAt(KEYS, { cents: 200 }))
  })
})
