import { setImmediate as nextTurn } from 'node:timers/promises'
import { deferred } from '@millrace/core'
import { codec, goka, group, stream, table } from 'millrace'
import { createTester } from 'millrace/testing'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { World } from '../support/world.ts'
import { drained, fill } from './support.ts'

const input = stream('input', codec.json())

test('a visit leaves out a key whose delete still waits behind a slow handler', async () => {
  const [begun, ended] = [deferred(), deferred()]
  const visited = []
  let deleted = false
  const accounts = group('accounts', { table: codec.json(), concurrency: 2, visitors: { pay: codec.json() } })
    .on(input, (ctx) => {
      ctx.delete()
      deleted = true
    })
    .onVisit('pay', async (ctx) => {
      if (ctx.key === 'first') {
        begun.resolve()
        await ended.promise
      } else if (ctx.key === 'zz-last') ended.resolve()
      else for (let turn = 0; turn < 100 && !deleted; turn++) await nextTurn()
      visited.push(ctx.key)
      ctx.setValue((ctx.value() ?? 0) + 1)
    })
  const tester = await createTester(accounts, { callTimeoutMs: 5000 })
  await tester.seed(accounts.table, { first: 1, g: 1, h: 1, i: 1, j: 1, 'z-closed': 1, 'zz-last': 1 })
  const visit = tester.visit(accounts, 'pay')
  await begun.promise
  await Promise.all([visit, tester.send(input, 'z-closed', 0)])
  expect(visited.toSorted()).toEqual(['first', 'g', 'h', 'i', 'j', 'zz-last'])
  expect(await tester.get(accounts.table, 'z-closed')).toBeUndefined()
})

test('a visit leaves out entries that have expired and are yet to be deleted', async () => {
  const [begun, ended] = [deferred(), deferred()]
  const visited = []
  const options = { table: codec.json(), ttlMs: Infinity, timeoutMs: 60_000, visitors: { pay: codec.json() } }
  const accounts = group('accounts', options)
    .on(input, (ctx, ttlMs) => ctx.setValue(1, { ttlMs }))
    .onVisit('pay', async (ctx) => {
      visited.push(ctx.key)
      begun.resolve()
      await ended.promise
    })
  const tester = await createTester(accounts)
  // They expire in the opposite order to their turns.
  await tester.sendAll([...'abcdef'].map((key, index) => ({ topic: input, key, value: 100 - index })))
  const visit = tester.visit(accounts, 'pay')
  await begun.promise
  await tester.advance(100)
  ended.resolve()
  await visit
  expect(visited).toEqual(['a'])
})

test('a migrated number that JSON cannot hold is refused, and does not become null or 0', async () => {
  for (const cents of [z.coerce.number(), z.number().nullable()]) {
    const second = table('balances', codec.json(z.object({ cents })), {
      version: 2,
      migrate: (old) => ({ cents: old.misspelt * 100 }),
    })
    const tester = await createTester(group('reader', { lookups: [second] }).on(input, () => {}))
    await tester.seed(table('balances', codec.json()), { a: { euros: 5 } })
    await expect(tester.get(second, 'a')).rejects.toMatchObject({
      code: 'MIGRATION_FAILED',
      message: expect.stringContaining('NaN at value.cents'),
    })
  }
})

test("a wrap that passes every header on does not give one table another's version", async () => {
  const source = table('source', codec.json(), { version: 2, migrate: (old) => old })
  const copy = table('copy', codec.json())
  const wrap = (run, info) => {
    Object.assign(info.outputHeaders, info.headers)
    return run()
  }
  const tester = await createTester(
    group('copier', { outputs: [copy], wrap }).on(source, (ctx, value) => ctx.emit(copy, ctx.key, value)),
  )
  await tester.send(source, 'a', 5, { headers: { via: 'web' } })
  expect(await tester.read(copy)).toMatchObject([{ value: 5 }])
  expect(await tester.get(copy, 'a')).toBe(5)
})

test('each definition behind a shared copy hears of its updates once, in its own shape', async () => {
  const world = new World()
  const name = world.name('balances')
  const heard = []
  const hear = (update) => heard.push(update.value)
  const first = table(name, codec.json(), { onUpdate: hear })
  const second = table(name, codec.json(), { version: 2, migrate: (euros) => ({ euros }), onUpdate: hear })
  await fill(world, first, [['a', 5]])
  const app = world.app()
  for (const definition of [first, first, second]) app.view(definition)
  await drained(app)
  expect(heard).toEqual([5, { euros: 5 }])
})

test('a group that writes a topic of Goka must say which guarantee it wants', async () => {
  const clicks = goka.stream('clicks', codec.string)
  const counts = goka.table('counts', codec.int64)
  const start = (define, options) => createTester(define('g', options).on(clicks, () => {}))
  for (const writes of [{ table: counts }, { outputs: [counts] }, { outputs: [goka.stream('counts', codec.int64)] }]) {
    await expect(start(group, writes)).rejects.toThrow(/group g: it writes counts, which Goka may read.*goka\.group/)
    await start(group, { ...writes, guarantee: 'exactly-once' })
    await start(goka.group, writes)
  }
  await start(group, { table: codec.int64, joins: [counts] })
})
