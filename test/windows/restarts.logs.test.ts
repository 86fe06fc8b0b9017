import { codec, group, MillraceError, stream } from 'millrace'
import { expect, test } from 'vitest'
import { until } from '../support/until.ts'
import { aroundCommits, describeOnLog, entriesOf, World } from '../support/world.ts'
import { keptForEver, scenarios } from './scenarios.ts'

/** Real stores, of which every other one is lost, and commits of which some are cut off before or after they count. */
function realRig(world: World) {
  let app
  let processor
  let emitters
  let views
  let starts = 0
  let commits = 0
  const interrupted = () => new MillraceError('COMMIT_INTERRUPTED', 'The test has cut this commit off.')
  const log = aroundCommits(async (commit) => {
    const turn = ++commits % 7
    if (turn === 2) throw interrupted()
    const result = await commit()
    if (turn === 5) throw interrupted()
    return result
  })
  const start = async (groups, inputs) => {
    processor = { groups, inputs }
    app = world.interceptedApp({ log, commitIntervalMs: 5, cacheBytes: 2000 })
    emitters = new Map(inputs.map((input) => [input, app.emitter(input)]))
    views = new Map(Object.values(groups[0].windows).map((table) => [table, app.view(table)]))
    for (const each of groups) app.processor(each)
    await app.start()
  }
  return {
    name: (base) => world.name(base),
    start,
    async send(records) {
      await Promise.all(records.map(({ topic, key, value }) => emitters.get(topic).emit(key, value)))
      await app.drain()
    },
    async restart() {
      await app.stop()
      if (starts++ % 2 === 0) world.deleteStores()
      await start(processor.groups, processor.inputs)
    },
    entries: async (table) => (await entriesOf(views.get(table))).map(([key, value]) => ({ key, value })),
    stop: () => app.stop(),
    async read(topic) {
      return (await world.read(topic.name)).map(({ partition, value }) => ({ partition, value: JSON.parse(value) }))
    },
  }
}

describeOnLog('on real stores, through restarts and commits that are cut off', () => {
  test.each(scenarios.map((scenario, index) => ({ ...scenario, seed: 101 + index })))(
    '$what match the model',
    async ({ kind, check, seed }) => {
      const { late, reported } = await check(realRig(new World()), kind, seed)
      expect(Math.min(late, reported)).toBeGreaterThan(0)
    },
  )
})

describeOnLog('one event, then silence', () => {
  test('with an idle timeout its window closes, once', async () => {
    const world = new World()
    const [input, closed, late] = ['in', 'closed', 'late'].map((name) =>
      stream(world.name(name), codec.json(), keptForEver),
    )
    const windows = { w: { value: codec.json(), sizeMs: 100, emit: 'close' } }
    const count = group(world.name('g'), { windows, time: { idleTimeoutMs: 50 }, outputs: [closed, late] })
      .on(input, (ctx) => ctx.updateWindow('w', (n = 0) => n + 1))
      .onWindowClose('w', (ctx, n) => ctx.emit(closed, ctx.key, n))
      .onLate(input, (ctx, value) => ctx.emit(late, ctx.key, value))

    for (const value of ['only', 'afterwards']) {
      const app = world.app()
      const [emitter, view] = [app.emitter(input), app.view(count.windows.w)]
      app.processor(count)
      await app.start()
      await emitter.emit('a', value, { timestamp: 1010 })
      await until('the result', () => view.get({ key: 'a', start: 1000, end: 1100 }))
      await app.drain()
      await app.stop()
      world.deleteStores()
    }
    expect(await world.read(closed.name)).toMatchObject([{ key: 'a', value: '1', timestamp: 1099 }])
    expect(await world.read(late.name)).toMatchObject([{ value: '"afterwards"' }])
    expect(await world.read(count.windows.w.name)).toMatchObject([{ value: '1' }])
  })
})
