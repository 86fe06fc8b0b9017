import { codec, group, memoryStore, stream, table } from 'millrace'
import { expect, test } from 'vitest'
import { describeOnLog, intercept, World } from '../support/world.ts'
import { contents, drained, fill } from './support.ts'

/** A group that has a table, a join and a lookup with these options, and adds all three to its input. */
function everyCopy(world, options) {
  const [own, joined, looked] = ['own', 'joined', 'looked'].map((name) =>
    table(world.name(name), codec.json(), options),
  )
  const input = stream(world.name('input'), codec.json())
  const adder = group(world.name('adder'), { table: own, joins: [joined], lookups: [looked] }).on(input, (ctx, n) => {
    if (n === 0) ctx.delete()
    else ctx.setValue((ctx.value() ?? 0) + n + ctx.join(joined) + ctx.lookup(looked, 'x'))
  })
  const seed = async () => {
    await fill(world, joined, [['a', 10]])
    await fill(world, looked, [['x', 100]])
  }
  return { own, joined, looked, input, adder, seed }
}

describeOnLog('a table as an input', () => {
  test('gives its handler each change once, and null for a delete', async () => {
    const world = new World()
    const prices = table(world.name('prices'), codec.json())
    const log = group(world.name('log'), { table: codec.json() }).on(prices, (ctx, price) =>
      ctx.setValue([...(ctx.value() ?? []), price]),
    )
    await fill(world, prices, [['a', 1], ['b', 2], ['a']])
    await (await drained(world.app(), log)).stop()
    await fill(world, prices, [['a', 3]])
    const app = world.app()
    const view = app.view(log.table)
    await drained(app, log)
    expect(await contents(view)).toEqual({ a: [1, null, 3], b: [2] })
  })

  test('is refused where the group would feed itself', () => {
    const own = group('g', { table: codec.json() })
    const out = table('out', codec.json())
    for (const [feeder, input] of [
      [own, own.table],
      [own, stream('g-table', codec.json())],
      [group('g', { outputs: [out] }), out],
    ]) {
      expect(() => feeder.on(input, () => {})).toThrow(/feed itself/)
    }
  })
})

describeOnLog('local copies', () => {
  test("with store: 'memory' write nothing to the app's store, and are restored at each start", async () => {
    const world = new World()
    const { own, input, adder, seed } = everyCopy(world, { store: 'memory' })
    await seed()
    const written = []
    const store = (real) =>
      intercept(real, {
        batch() {
          const batch = real.batch()
          return { ...batch, put: (...args) => written.push(args[0].name) && batch.put(...args) }
        },
      })
    for (const expected of [111, 222]) {
      await fill(world, input, [['a', 1]])
      const app = world.interceptedApp({ store, cacheBytes: 0 })
      const view = app.view(own)
      await drained(app, adder)
      expect(await contents(view)).toEqual({ a: expected })
      await app.stop()
    }
    expect(written).toEqual([])
  })

  test('stay right when a table goes from disk to memory and back', async () => {
    const world = new World()
    await everyCopy(world, {}).seed()
    for (const [round, store] of ['disk', 'memory', 'disk'].entries()) {
      const { own, input, adder } = everyCopy(world, { store })
      await fill(world, input, [['a', 1]])
      const app = world.app()
      const view = app.view(own)
      await drained(app, adder)
      expect(await view.get('a')).toBe(111 * (round + 1))
      await app.stop()
    }
  })

  test("go to the user's own store", async () => {
    const world = new World()
    const { looked, input, adder, seed } = everyCopy(world, {})
    await seed()
    await fill(world, input, [['a', 1]])
    const stores = new Map()
    const store = async (path) => stores.set(path, await memoryStore(path)).get(path)
    await drained(world.app({ store }), adder)
    expect([...stores.keys()].sort()).toEqual([`groups/${adder.name}`, `tables/${looked.name}`])
    expect(stores.get(`groups/${adder.name}`).keyspace('table/0').getText('a')).toBe('111')
  })

  test('tell onUpdate of each committed change, in a restore too, and outlive its failure', async () => {
    const world = new World()
    let updates = []
    const onUpdate = ({ group, key, value, partition }) => {
      updates.push([group, key, value, key === 'a' ? partition : 'any'])
      throw new Error('a bug')
    }
    const { input, adder, seed } = everyCopy(world, { onUpdate })
    await seed()
    await fill(world, input, [['a', 1]])
    const expected = [
      [undefined, 'x', 100, 'any'],
      [adder.name, 'a', 10, 0],
      [adder.name, 'a', 111, 0],
    ]
    await (await drained(world.app(), adder)).stop()
    expect(updates).toEqual(expected)
    expect(world.logged(/The onUpdate of \S+ failed: a bug/)).toBe(true)

    updates = []
    world.deleteStores()
    await fill(world, input, [['a', 0]])
    await (await drained(world.app(), adder)).stop()
    expect(updates.toSorted()).toEqual([...expected, [adder.name, 'a', undefined, 0]].sort())
  })
})
