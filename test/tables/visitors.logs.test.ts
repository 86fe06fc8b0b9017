import { setImmediate as nextTurn } from 'node:timers/promises'
import { deferred, MillraceError } from '@millrace/core'
import { codec, group, memoryStore, stream } from 'millrace'
import { expect, test } from 'vitest'
import { nextKeys } from '../../packages/core/src/visits/next-keys.ts'
import { write } from '../../packages/level/test/support.ts'
import { allAt, ones } from '../engine/counter.ts'
import { until } from '../support/until.ts'
import { aroundCommits, describeOnLog, entriesOf, World } from '../support/world.ts'
import { drained, failureOf } from './support.ts'
import { visited } from './visitors.ts'

/** More than two pages in each of two partitions. */
const MANY = 8400

describeOnLog('a visit', () => {
  test('gives each key one turn, beside another visit, and reports its progress', async () => {
    const world = new World()
    const { start, definition, receipts } = visited(world)
    const { app, seed, visit, drained, progress } = await start()
    expect(await (await visit('empty')).done).toEqual({ keys: 0, partitions: 2, partitionsDone: 2 })
    await seed(MANY)
    const visits = [await visit('x'), await app.visit(definition.name, 'mark', 'x')]
    for (const { done } of visits) expect(await done).toEqual({ keys: MANY, partitions: 2, partitionsDone: 2 })
    expect(await drained()).toEqual(allAt(MANY, { records: 1, marks: ['x', 'x'] }))
    const records = await entriesOf(progress, { prefix: visits[0].id })
    expect(records.map(([, { visitor, partition, done }]) => [visitor, partition, done])).toEqual([
      ['mark', 0, true],
      ['mark', 1, true],
    ])
    expect(app.status().processors[0].counts.processed).toBe(3 * MANY)
    await app.stop()
    expect(await world.read(receipts.name)).toHaveLength(2 * MANY)
  })

  test.each([{}, { concurrency: 16 }])('takes turns with input, in order with each key (%o)', async (options) => {
    const world = new World()
    let [visits, hasSeenInput] = [0, false]
    const entered = deferred()
    // Slow for as long as the input has not been seen, and so for ever if the visit starves it.
    const before = () => {
      visits++
      entered.resolve()
      return hasSeenInput ? nextTurn() : until('the input', () => hasSeenInput, 100).catch(() => {})
    }
    const { start } = visited(world, { before, ...options })
    const { seed, send, visit, view, drained } = await start(world.app({ partitions: 1 }))
    await seed(3000)
    const { done, progress } = await visit('x')
    await entered.promise
    await send([['key-999', 0], ...ones(500)])
    await until('the input', async () => (await view.get('key-499')).records === 2)
    hasSeenInput = true
    expect([visits < 2000, progress().partitionsDone]).toEqual([true, 0])
    await done
    const { 'key-999': _, ...rest } = allAt(3000, { records: 1, marks: ['x'] })
    expect(await drained()).toEqual({ ...rest, ...allAt(500, { records: 2, marks: ['x'] }) })
  })

  test('and a backlog of input each get their share', async () => {
    const world = new World()
    const [entered, gate, recordsSeen] = [deferred(), deferred(), []]
    const before = () => {
      recordsSeen.push(app.status().processors[0].counts.processed - recordsSeen.length - 50)
      entered.resolve()
      return gate.promise
    }
    const app = world.app({ partitions: 1 })
    const { seed, send, visit } = await visited(world, { before }).start(app)
    await seed(50)
    const { done } = await visit('x')
    await entered.promise
    const buffered = () => app.status().processors[0].bufferedBytes
    const withoutInput = buffered()
    await send(ones(640))
    await until('the fetch', () => buffered() > withoutInput + 640)
    gate.resolve()
    await done
    expect(recordsSeen.slice(0, 12)).toEqual([0, 64, 128, 192, 256, 320, 384, 448, 512, 576, 640, 640])
  })

  test('survives lost commits, a stop and a deleted store, and visits no key twice', async () => {
    const world = new World()
    const { start, receipts } = visited(world)
    const KEYS = 12_000
    let commits
    const halfway = deferred()
    const log = aroundCommits(async (commit) => {
      const number = commits === undefined ? -1 : commits++
      const lost = new MillraceError('COMMIT_INTERRUPTED', 'lost')
      if (number === 2) throw lost
      const offsets = await commit()
      if (number === 3) throw lost
      if (number === 4) halfway.resolve()
      return offsets
    })
    const first = await start(world.interceptedApp({ log, partitions: 1 }))
    await first.seed(KEYS)
    commits = 0
    const { done } = await first.visit('x')
    await halfway.promise
    await first.app.stop()
    await expect(done).rejects.toThrow(/The app stopped before visit \S+ by mark had ended/)
    const soFar = (await world.read(receipts.name)).length
    expect([soFar > 0, soFar < KEYS]).toEqual([true, true])

    world.deleteStores()
    const second = await start(world.app({ partitions: 1 }))
    expect(await second.drained()).toEqual(allAt(KEYS, { records: 1, marks: ['x'] }))
    await second.app.stop()
    expect(await world.read(receipts.name)).toHaveLength(KEYS)
  })

  test('is under the error policy and wrap, and leaves stream time alone', async () => {
    const world = new World()
    const [runs, times] = [[], new Set()]
    const before = (ctx) => {
      times.add(ctx.streamTime)
      if (ctx.key === 'key-1') throw new Error('refused')
    }
    const wrap = (run, { kind, name }) => runs.push(`${kind} ${name}`) && run()
    const { start, definition, input } = visited(world, { before, wrap, onError: 'dead-letter' })
    const app = world.app({ partitions: 1 })
    const emitter = app.emitter(input)
    const { visit, drained } = await start(app)
    for (const [key] of ones(3)) await emitter.emit(key, 1, { timestamp: Date.now() - 60_000 })
    await app.drain()
    await (await visit('x')).done
    expect(await drained()).toEqual({ ...allAt(3, { records: 1, marks: ['x'] }), 'key-1': { records: 1, marks: [] } })
    expect(runs.slice(3)).toEqual(['visit mark', 'visit mark', 'visit mark'])
    expect([...times].map((time) => time < Date.now() - 59_000)).toEqual([true])
    await app.stop()
    expect(await world.read(definition.deadLetters.name)).toMatchObject([{ key: 'key-1', value: '"x"' }])
  })

  test('walks keys of any codec, and stops an instance that lacks its visitor', async () => {
    const world = new World()
    const input = stream(world.name('input'), codec.json(), { key: codec.long })
    const seen = []
    const withVisitor = (name, handler) =>
      group(world.name('g'), {
        table: codec.json(),
        visitors: { [name]: codec.nullable(codec.string) },
        onError: name === 'other' ? 'skip' : 'stop',
      })
        .on(input, (ctx, value) => ctx.setValue(value))
        .onVisit(name, handler)
    const app = world.app({ partitions: 1 })
    const emitter = app.emitter(input)
    await drained(
      app,
      withVisitor('list', () => Promise.reject(new Error('not yet'))),
    )
    for (const key of [10n, -1n, 2n]) await emitter.emit(key, 1)
    await app.drain()
    await app.visit(world.name('g'), 'list')
    await expect(app.done).rejects.toMatchObject({ code: 'HANDLER_FAILED' })
    expect(
      (
        await failureOf(
          world.app(),
          withVisitor('other', () => {}),
        )
      ).message,
    ).toMatch(/a visit by list is under way/)
    await drained(
      world.app(),
      withVisitor('list', (ctx, payload) => void seen.push([ctx.key, payload])),
    )
    expect(seen).toEqual([-1n, 2n, 10n].map((key) => [key, null]))
  })

  test('is refused with a wrong name or payload, and a visitor without a table or a handler', async () => {
    const world = new World()
    const { start, definition, input } = visited(world)
    const { app, visit } = await start()
    await expect(app.visit('nobody', 'mark')).rejects.toThrow(/runs no group "nobody"/)
    await expect(app.visit(definition, 'toString')).rejects.toThrow(/has no visitor "toString". It has: mark/)
    await expect(visit(1n)).rejects.toMatchObject({ code: 'ENCODE_FAILED' })
    await expect(visit('x'.repeat(20_000))).rejects.toThrow(/the limit is 16384/)
    await app.stop()
    await expect(visit('x')).rejects.toMatchObject({ code: 'INVALID_STATE' })
    const visitors = { mark: codec.json() }
    expect(() => group('g', { visitors })).toThrow(/visitors need a table/)
    const unhandled = group('g', { table: codec.json(), visitors }).on(input, () => {})
    await expect(drained(world.app(), unhandled)).rejects.toThrow(/mark.* no handler/)
  })
})

test('a page takes the keys that are not in the store yet, in their places', async () => {
  const store = await memoryStore('keys')
  const keyspace = store.keyspace('table')
  await write(
    store,
    keyspace,
    ['', 'b', 'd', '😀'].map((key) => [key, 'v']),
  )
  const table = { keyspace, unstoredIds: () => ['\uFFFF', 'd', 'a', 'b\0'] }
  expect(await nextKeys(table, undefined, 3)).toEqual(['', 'a', 'b'])
  expect(await nextKeys(table, 'b', 3)).toEqual(['b\0', 'd', '\uFFFF'])
  expect(await nextKeys(table, '\uFFFF', 3)).toEqual(['😀'])
})
