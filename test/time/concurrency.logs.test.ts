import { once } from 'node:events'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { deferred } from '@millrace/core'
import { codec, group, stream } from 'millrace'
import { expect, test } from 'vitest'
import { until } from '../support/until.ts'
import { describeOnLog, World } from '../support/world.ts'
import { committedOffsets, countsOf, fill, valuesOf } from './support.ts'

const never = new Promise(() => {})

/** A group that counts by key, after waiting for `before`, over one record for each of these keys. */
async function counting(keys, options, before, value = 0) {
  const world = new World()
  const input = stream(world.name('in'), codec.json(), { partitions: 1 })
  const output = stream(world.name('out'), codec.json(), { partitions: 1 })
  const records = keys.map((key) => [key, value])
  await fill(world, input, records, () => 50)
  const counted = []
  const definition = group(world.name('g'), { table: codec.json(), outputs: [output], ...options }).on(
    input,
    async (ctx) => {
      const count = (ctx.value() ?? 0) + 1
      ctx.setValue(count)
      ctx.emit(output, ctx.key, ctx.key + count)
      await before(ctx)
      counted.push(ctx.key + count)
    },
  )
  const start = async (settings = {}) => {
    const app = world.app(settings)
    app.processor(definition)
    await app.start()
    return app
  }
  const durable = async () => ({
    offset: (await committedOffsets(world, definition, [input]))[0],
    outputs: await valuesOf(world, output),
  })
  return { world, input, definition, counted, start, durable }
}

describeOnLog('concurrency', () => {
  test('lets a key build on its uncommitted state, while a slow record holds the commit back', async () => {
    let stuck
    const { counted, start, durable, world } = await counting(
      ['a', 'slow', 'a', 'b', 'a'],
      { concurrency: 4 },
      (ctx) => {
        if (ctx.key !== 'slow' || stuck) return
        stuck = ctx.signal
        return never
      },
    )
    const app = await start()
    await until('the others', () => counted.length === 4)
    expect(counted.toSorted()).toEqual(['a1', 'a2', 'a3', 'b1'])
    expect(stuck.aborted).toBe(false)
    await app.stop({ timeout: 1500 })
    expect(stuck.aborted).toBe(true)
    expect(world.logged(/offset 1 is still running/)).toBe(true)
    expect(await durable()).toEqual({ offset: 1, outputs: ['a1'] })

    const next = await start()
    await next.drain()
    await next.stop()
    expect(await durable()).toEqual({ offset: 5, outputs: ['a1', 'slow1', 'a2', 'b1', 'a3'] })
  })

  test.each([
    ['records', {}, 0, 64],
    ['bytes', { pendingBytes: 10_000 }, 'x'.repeat(1000), 10],
  ])('holds only so many %s behind a stuck record', async (_, settings, value, limit) => {
    const gate = deferred()
    const keys = Array.from({ length: 300 }, (_, index) => `k${index}`)
    const wait = (ctx) => ctx.offset === 0 && gate.promise
    const { counted, start } = await counting(keys, { concurrency: 2 }, wait, value)
    const app = await start(settings)
    await until('the limit', () => counted.length >= limit - 2)
    for (let turn = 0; turn < 50; turn++) await nextTurn()
    expect(counted.length).toBeLessThan(limit)
    gate.resolve()
    await app.drain()
    expect(counted).toHaveLength(300)
  })

  test('stops at a failed record, with the records before it committed and none after', async () => {
    const failed = deferred()
    const { start, durable } = await counting(['slow', 'a', 'bad', 'a', 'b'], { concurrency: 4 }, async (ctx) => {
      if (ctx.key === 'slow') await failed.promise.then(nextTurn)
      if (ctx.key !== 'bad') return
      await nextTurn()
      failed.resolve()
      throw new Error('no')
    })
    await expect(start().then((app) => app.done)).rejects.toMatchObject({
      code: 'HANDLER_FAILED',
      place: { offset: 2 },
    })
    expect(await durable()).toEqual({ offset: 2, outputs: ['slow1', 'a1'] })
  })

  test('runs nothing twice over a stop, although a later record finished before an earlier one began', async () => {
    const gate = deferred()
    const wait = (ctx) => ctx.key === 'a' && gate.promise
    const { counted, start, durable } = await counting(['a', 'a', 'b', 'a'], { concurrency: 4 }, wait)
    const app = await start()
    await until('b', () => counted.length === 1)
    const stopped = app.stop()
    await nextTurn()
    gate.resolve()
    await stopped
    expect(await durable()).toEqual({ offset: 3, outputs: ['a1', 'a2', 'b1'] })
    expect(counted).toEqual(['b1', 'a1', 'a2'])
  })

  test('is one limit for the instance, which its partitions come to share evenly', async () => {
    const world = new World()
    const input = stream(world.name('in'), codec.string, { partitions: 2 })
    await world.createTopic(input.name, 2)
    const pairs = Array.from({ length: 200 }, (_, index) => [`k${index}`, ''])
    for (const partition of [0, 1]) await world.write(input.name, partition, pairs)
    const running = []
    let widest = 0
    let open = false
    const app = world.app()
    app.processor(
      group(world.name('g'), { concurrency: 6 }).on(input, ({ partition }) => {
        if (open) return undefined
        const call = { partition, ...deferred() }
        widest = Math.max(widest, running.push(call))
        return call.promise
      }),
    )
    await app.start()
    await until('even shares', () => {
      if (running.length < 6) return false
      const ofFirst = running.filter(({ partition }) => partition === 0)
      if (ofFirst.length === 3) return true
      const index = running.findIndex(({ partition }) => partition === (ofFirst.length > 3 ? 0 : 1))
      running.splice(index, 1)[0].resolve()
    })
    // The calls of partition 1 never end, and still it takes no permit that partition 0 gives back.
    for (let round = 0; round < 20; round++) {
      const index = running.findIndex(({ partition }) => partition === 0)
      running.splice(index, 1)[0].resolve()
      await until('the permit to be used', () => running.length === 6)
      expect(running.filter(({ partition }) => partition === 0)).toHaveLength(3)
    }
    open = true
    for (const call of running) call.resolve()
    await app.drain()
    expect([widest, countsOf(app).processed]).toEqual([6, 400])
  })
})

describeOnLog('timeoutMs', () => {
  test.each([undefined, 2])('aborts the signal and enters the error policy, at concurrency %s', async (concurrency) => {
    const tries = []
    const options = { concurrency, timeoutMs: 50, retry: { attempts: 1, delayMs: 0 }, onError: 'dead-letter' }
    const { world, definition, start, durable } = await counting(['a', 'a', 'a'], options, async (ctx) => {
      if (ctx.offset !== 1) return
      await once(ctx.signal, 'abort')
      await nextTurn()
      try {
        ctx.setValue(100)
      } catch (error) {
        tries.push([ctx.id, ctx.signal.reason.code, error.code])
      }
    })
    const app = await start()
    await app.drain()
    await until('both tries to end', () => tries.length === 2)
    expect(countsOf(app)).toMatchObject({ processed: 2, retried: 1, deadLetters: 1 })
    await app.stop()
    expect(tries).toEqual(Array(2).fill([tries[0][0], 'TIMED_OUT', 'CONTEXT_EXPIRED']))
    expect(await durable()).toEqual({ offset: 3, outputs: ['a1', 'a2'] })
    const [letter] = await world.read(definition.deadLetters.name)
    expect(String(letter.headers['millrace.error.code'])).toBe('TIMED_OUT')
  })
})

describeOnLog('ctx.id', () => {
  test('is the same for a record or a timer after a restart, and differs for all others', async () => {
    const world = new World()
    const input = stream(world.name('in'), codec.json(), { partitions: 1 })
    await fill(
      world,
      input,
      [10, 10, 20].map((at) => ['k', 0, at]),
    )
    const ids = []
    const failOnce = (ctx) => {
      const first = !ids.includes(ctx.id)
      ids.push(ctx.id)
      if (first && ids.length < 4) throw new Error('once')
    }
    const definition = group(world.name('g'), { timers: { now: { clock: 'event' } } })
      .on(input, (ctx) => {
        failOnce(ctx)
        ctx.setTimer('now', ctx.timestamp)
      })
      .onTimer('now', failOnce)
    const outcomes = []
    for (const _ of [1, 2, 3]) {
      const app = world.app()
      app.processor(definition)
      const finished = app.start().then(() => app.drain())
      outcomes.push(await finished.catch((error) => error.message))
      await app.stop().catch(() => {})
    }
    expect(outcomes).toEqual([expect.stringContaining('offset 0'), expect.stringContaining('timer now'), undefined])
    expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 2, 2, 4, 5, 6, 7])
    for (const id of ids) expect(id).toMatch(/^[\da-f]{8}-[\da-f]{4}-8[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/)
  })
})
