import { codec, group, stream, table } from 'millrace'
import { schemaRegistry } from 'millrace/avro'
import { serve } from 'millrace/http'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { record, registryForTest } from '../avro/support.ts'
import { describeOnLog, World } from '../support/world.ts'
import { contents, drained, failureOf, fill, shapes } from './support.ts'

async function viewed(world, definition) {
  const app = world.app()
  const view = app.view(definition)
  await drained(app)
  return contents(view).finally(() => app.stop())
}

/** Groups that read the table at each key of `asks`, in every way that a group can. */
function readers(world, source, asks, options = {}, seen = []) {
  const note = (how, ctx, value) => seen.push([how, ctx.key, value])
  const caught = (read) => {
    try {
      return read()
    } catch {
      return 'hidden'
    }
  }
  return {
    join: group(world.name('join'), { joins: [source], ...options }).on(asks, (ctx) =>
      note(
        'join',
        ctx,
        caught(() => ctx.join(source)),
      ),
    ),
    lookup: group(world.name('lookup'), { lookups: [source], ...options }).on(asks, (ctx) =>
      note(
        'lookup',
        ctx,
        caught(() => ctx.lookup(source, ctx.key)),
      ),
    ),
    ordered: group(world.name('ordered'), {
      joins: [source],
      time: { orderJoins: true, maxWaitMs: 5000 },
      ...options,
    }).on(asks, (ctx) =>
      note(
        'ordered',
        ctx,
        caught(() => ctx.join(source)),
      ),
    ),
    input: group(world.name('input'), options).on(source, (ctx, value) => note('input', ctx, value)),
  }
}

describeOnLog('a table with a version', () => {
  test('migrates for its handlers, from the store and from the log, and writes plain values with a header', async () => {
    const world = new World()
    const { name, deposits, second, firstBank, secondBank } = shapes(world)
    await fill(world, deposits, Object.entries({ a: 1, b: 2, c: 3 }))
    await (await drained(world.app(), firstBank)).stop()
    await fill(world, deposits, Object.entries({ a: 10 }))
    await (await drained(world.app(), secondBank)).stop()
    expect(world.logged(/Rebuilding/)).toBe(false)
    world.deleteStores()
    await fill(world, deposits, Object.entries({ a: 100, b: 20 }))
    await (await drained(world.app(), secondBank)).stop()

    expect(await viewed(world, second)).toEqual({ a: { cents: 11_100 }, b: { cents: 2200 }, c: { cents: 300 } })
    const ofA = (await world.read(name)).filter(({ key }) => key === 'a')
    expect(ofA.map(({ value, headers }) => [value, headers['millrace.version']?.toString()])).toEqual([
      ['1', undefined],
      ['{"cents":1100}', '2'],
      ['{"cents":11100}', '2'],
    ])
  })

  test('migrates for joins, lookups, inputs, views, subscribers and HTTP', async () => {
    const world = new World()
    const { name, first, second, deposits: asks } = shapes(world)
    const calls = []
    const migrate = (old, from) => {
      calls.push(from)
      return { amount: from === 1 ? old * 100 : old.cents }
    }
    const third = table(name, codec.json(), { version: 3, migrate })
    await fill(world, first, [['a', 1]])
    await fill(world, second, [['b', { cents: 2 }]])
    await fill(world, third, [['c', { amount: 3 }]])
    await fill(world, asks, Object.entries({ a: 0, b: 0, c: 0 }))
    const expected = { a: { amount: 100 }, b: { amount: 2 }, c: { amount: 3 } }

    const [app, seen] = [world.app(), []]
    const view = app.view(third)
    view.subscribe(({ key, value }) => seen.push(['subscriber', key, value]))
    const server = serve(app, { port: 0, views: [view] })
    await drained(app, ...Object.values(readers(world, third, asks, {}, seen)))
    for (const way of ['join', 'lookup', 'ordered', 'input', 'subscriber']) {
      const values = seen.filter(([how]) => how === way).map(([, ...entry]) => entry)
      expect([way, Object.fromEntries(values)]).toEqual([way, expected])
    }
    expect([await contents(view), await view.get('a')]).toEqual([expected, expected.a])
    expect(await (await fetch(`${await server.url}/views/${name}/keys/b`)).json()).toEqual(expected.b)
    expect(new Set(calls)).toEqual(new Set([1, 2]))
  })

  const throwing = () => {
    throw new Error('no rate')
  }
  test.each([
    ['newer', 'STATE_TOO_NEW', 'skip', /has version 2, but this app knows \S+ only up to version 1/, {}],
    [
      'not to be migrated',
      'MIGRATION_FAILED',
      'dead-letter',
      /from version 2 to 3: no rate/,
      { version: 3, migrate: throwing },
    ],
    [
      'undecodable',
      'DECODE_FAILED',
      'skip',
      /cannot be decoded/,
      { version: 3, migrate: String, oldCodecs: { 2: codec.long } },
    ],
  ])('state that is %s stops every reader with %s despite onError %s', async (_, code, onError, message, options) => {
    const world = new World()
    const { name, deposits, secondBank } = shapes(world)
    await fill(world, deposits, [['a', 1]])
    await (await drained(world.app(), secondBank)).stop()
    await fill(world, deposits, [['a', 2]])
    const unfit = table(name, codec.json(), options)
    const own = group(secondBank.name, { table: unfit, onError }).on(deposits, (ctx) => ctx.setValue(ctx.value()))
    const fault = { code, message: expect.stringMatching(message) }
    for (const reader of [own, ...Object.values(readers(world, unfit, deposits, { onError }))]) {
      expect([reader.name, await failureOf(world.app(), reader)]).toMatchObject([reader.name, fault])
    }

    const app = world.app()
    const view = app.view(unfit)
    await app.start()
    await expect(view.get('a')).rejects.toMatchObject({ ...fault, place: { key: 'a' } })
    await expect(contents(view)).rejects.toMatchObject(fault)
    await app.stop()

    const hooked = table(name, codec.json(), { ...options, store: 'memory', onUpdate: () => {} })
    const lookingUp = group(world.name('hooked'), { lookups: [unfit] }).on(deposits, () => {})
    const sharing = world.app()
    sharing.view(hooked)
    expect(await failureOf(sharing, lookingUp)).toMatchObject(fault)

    const listening = world.app()
    listening.view(unfit).subscribe(() => {})
    expect(await failureOf(listening, secondBank)).toMatchObject(fault)
    await (await drained(world.app(), secondBank)).stop()
    expect(await viewed(world, secondBank.table)).toEqual({ a: { cents: 300 } })
  })

  test('a handler that reads newer state from a view is not skipped', async () => {
    const world = new World()
    const { first, second, deposits } = shapes(world)
    await fill(world, second, [['a', { cents: 1 }]])
    await fill(world, deposits, [['a', 1]])
    const app = world.app()
    const view = app.view(first)
    const reader = group(world.name('reader'), { onError: 'skip' }).on(deposits, (ctx) => view.get(ctx.key))
    expect(await failureOf(app, reader)).toMatchObject({ code: 'STATE_TOO_NEW' })
  })

  test('gives migrate what a validator would refuse or drop, and validates what it returns', async () => {
    const world = new World()
    const name = world.name('people')
    await fill(world, table(name, codec.json()), [['a', { name: 'Åse' }]])
    const shape = codec.json(z.object({ names: z.array(z.string()) }))
    const upgraded = (migrate) => viewed(world, table(name, shape, { version: 2, migrate }))
    expect(await upgraded(({ name }) => ({ names: [name] }))).toEqual({ a: { names: ['Åse'] } })
    await expect(upgraded((old) => old)).rejects.toThrow(/migrate failed.*value\.names/)
    await expect(upgraded(() => {})).rejects.toThrow(/returned no value/)
    await expect(upgraded(async () => ({ names: [] }))).rejects.toThrow(/asynchronous/)
  })

  test('reads each version with its own codec, and loads their schemas again after a restart', async () => {
    const world = new World()
    const { url } = await registryForTest()
    const name = world.name('accounts')
    const registered = (schema?) => schemaRegistry({ url }).avro({ schema })
    const [cents, big] = [record('Cents', { cents: 'long' }), 2n ** 62n + 1n]
    const first = () => table(name, registered(cents))
    const second = () =>
      table(name, codec.json(), { version: 2, oldCodecs: { 1: registered() }, migrate: (old) => `${old.cents} ¢` })
    const third = () =>
      table(name, registered(record('Cents', { cents: 'long', note: ['null', 'string'] })), {
        version: 3,
        oldCodecs: { 1: registered(), 2: codec.json() },
        migrate: (old, from) => (from === 1 ? { ...old, note: null } : { cents: 0n, note: old }),
      })
    await fill(world, first(), [['a', { cents: big }]])
    await fill(world, second(), [['b', 'två']])
    for (const _ of ['from the log', 'from the store']) {
      const app = world.app()
      const view = app.view(second())
      await app.start()
      expect([await view.get('a'), await view.get('b')]).toEqual([`${big} ¢`, 'två'])
      await app.stop()
    }

    await fill(world, third(), [['c', { cents: 3n, note: 'new' }]])
    await expect(viewed(world, second())).rejects.toMatchObject({ code: 'STATE_TOO_NEW' })
    const expected = { a: { cents: big, note: null }, b: { cents: 0n, note: 'två' }, c: { cents: 3n, note: 'new' } }
    expect(await viewed(world, third())).toEqual(expected)
    expect(await viewed(world, third())).toEqual(expected)
    expect(world.logLines.filter(({ message }) => /Rebuilding/.test(message))).toHaveLength(1)
  })

  test('takes no value for a version, and no passed-on header either', async () => {
    const world = new World()
    const lookalike = Buffer.from('\0millrace\x002:value')
    const migrate = () => Buffer.from('migrated')
    const source = table(world.name('source'), codec.bytes, { version: 2, migrate })
    const copy = table(world.name('copy'), codec.bytes)
    const keeper = group(world.name('keeper'), { table: codec.bytes, outputs: [copy] }).on(source, (ctx, value) => {
      ctx.setValue(value)
      ctx.emit(copy, ctx.key, ctx.value(), { headers: ctx.headers })
    })
    await fill(world, source, [['a', lookalike]])
    await (await drained(world.app(), keeper)).stop()
    for (const each of [source, copy, keeper.table]) expect(await viewed(world, each)).toEqual({ a: lookalike })
    expect((await world.read(keeper.table.name)).map(({ value }) => value)).toEqual([lookalike.toString()])
  })

  test('does not guess when the header holds no version', async () => {
    const world = new World()
    const plain = table(world.name('t'), codec.json())
    const app = world.app()
    const [view, raw] = [app.view(plain), app.emitter(stream(plain.name, codec.json()))]
    await app.start()
    await raw.emit('traced', 1, { headers: { traceparent: 'x', none: null } })
    await raw.emit('odd', 2, { headers: { traceparent: 'x', 'millrace.version': 'two' } })
    await app.drain()
    expect(await view.get('traced')).toBe(1)
    await expect(view.get('odd')).rejects.toThrow(/header millrace.version holds no version number/)
  })
})

test.each([
  [{ version: 2 }, /needs migrate/],
  [{ migrate: String }, /set version: 2/],
  [{ version: 0 }, /version must be a whole number from 1/],
  [{ version: 2, migrate: String, oldCodecs: { 2: codec.long } }, /oldCodecs names 2/],
  [{ store: 'redis' }, /store must be one of/],
  [{ timestamp: Number }, /no option "timestamp"/],
])('table() refuses %o', (options, message) => {
  expect(() => table('t', codec.json(), options)).toThrow(message)
})
