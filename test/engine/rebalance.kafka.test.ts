import { join } from 'node:path'
import { deferred } from '@millrace/core'
import { expect, test } from 'vitest'
import { until } from '../support/until.ts'
import { beforeFetches, describeOnLog, World } from '../support/world.ts'
import { allAt, counter, ones } from './counter.ts'

/** No test waits this out, so a handover that depends on a timeout fails. */
const NEVER = { sessionTimeoutMs: 600_000 }
const loadsOf = (instances) =>
  instances
    .map((instance) => instance.partitions().length)
    .sort()
    .join()
const balanced = (instances, loads) => until(`loads of ${loads}`, () => loadsOf(instances) === loads)
const standbysOf = ({ app }) => app.status().processors[0].standbys
const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1)

/** Sends a 1 to each of 40 keys, round after round, until told to stop. Gives the number of rounds. */
function steadyLoad(sender) {
  let stopping = false
  const sending = (async () => {
    let rounds = 0
    for (; !stopping; rounds++) await sender.send(ones(40))
    return rounds
  })()
  return () => {
    stopping = true
    return sending
  }
}

/** An instance whose restores of the group's table wait at a gate. */
function slowToRestore(world, sums, options) {
  const gate = deferred()
  const log = beforeFetches(({ topic }) => topic === sums.table.name && gate.promise)
  const app = world.interceptedApp({ log, instanceId: 'slow', dataDir: join(world.dataDir, 'slow'), ...options })
  app.processor(sums)
  return { app, release: gate.resolve, status: () => app.status().processors[0] }
}

describeOnLog('instances of one group', () => {
  test('share the partitions under load, hand them over at once, and count everything once', async () => {
    const world = new World()
    const { start, history } = counter(world)
    const options = { ...NEVER, partitions: 6 }
    const first = await start(world.instance('first', options))
    const stopLoad = steadyLoad(first)
    const second = await start(world.instance('second', options))
    await balanced([first, second], '3,3')
    const before = [first.partitions(), second.partitions()]
    const third = await start(world.instance('third', options))
    await balanced([first, second, third], '2,2,2')
    expect(before[0]).toEqual(expect.arrayContaining(first.partitions()))
    expect(before[1]).toEqual(expect.arrayContaining(second.partitions()))
    await second.app.stop()
    await balanced([first, third], '3,3')
    const rounds = await stopLoad()

    expect(await third.drained()).toEqual(allAt(40, rounds))
    expect(await history()).toEqual(allAt(40, upTo(rounds)))
    // Nothing was thrown away and done again, so the partitions that stayed never stopped.
    const processed = [first, second, third].map((instance) => instance.counts().processed)
    expect(processed[0] + processed[1] + processed[2]).toBe(rounds * 40)
  })

  test('partitions that stay keep working while a rebalance waits for a slow handler', async () => {
    const world = new World()
    const [entered, gate] = [deferred(), deferred()]
    const before = (_, number) => {
      if (number !== 0) return
      entered.resolve()
      return gate.promise
    }
    const { start } = counter(world, { before })
    const first = await start(world.instance('first', NEVER))
    // With two partitions "a" is in 0, which is the one to move, and "abc" is in 1.
    await first.send([['a', 0]])
    await entered.promise
    const second = await start(world.instance('second', NEVER))
    expect(standbysOf(second)).toEqual([0])
    await first.send([['abc', 5]])
    await until('the partition that stays', async () => (await first.view.get('abc')) === 5)
    expect(second.partitions()).toEqual([])
    gate.resolve()
    await balanced([first, second], '1,1')
    expect(await second.drained()).toEqual({ a: 0, abc: 5 })
    expect([first.counts().processed, second.counts().processed]).toEqual([2, 0])
  })

  test('four staggered cold starts give exact totals', async () => {
    const world = new World()
    const { start, wire, history } = counter(world)
    const seed = await start(world.instance('seed', { partitions: 8 }))
    await seed.send(ones(20_000))
    await seed.app.drain()
    await seed.app.stop()

    const instances = []
    for (const name of ['a', 'b', 'c', 'd']) {
      const instance = wire(world.instance(name, { ...NEVER, handoverLag: 100 }))
      const assigned = new Promise((resolve) => instance.app.on('assignment', resolve))
      instances.push(instance)
      instance.app.start().catch(() => {})
      await instance.send(ones(40))
      await assigned
    }
    await balanced(instances, '2,2,2,2')
    expect(await instances[0].drained()).toEqual({ ...allAt(20_000, 1), ...allAt(40, 5) })
    expect(await history()).toMatchObject(allAt(40, upTo(5)))
    expect(instances.map(({ app }) => app.status().state)).toEqual(Array(4).fill('running'))
  })

  test('a rebalance in the middle of a restore takes a partition away, and the totals are exact', async () => {
    const world = new World()
    const { start, sums, history } = counter(world)
    const seed = await start(world.instance('seed'))
    await seed.send(ones(40))
    await seed.app.drain()
    await seed.app.stop()

    const slow = slowToRestore(world, sums, NEVER)
    const started = slow.app.start()
    await until('both restores', () => slow.status()?.partitions.length === 2)
    const other = await start(world.instance('other', NEVER))
    await other.send(ones(40))
    await balanced([other], '1')
    expect(slow.status().partitions).toMatchObject([{ state: 'restoring' }])
    slow.release()
    await started
    expect(await other.drained()).toEqual(allAt(40, 2))
    expect(await history()).toEqual(allAt(40, [1, 2]))
  })

  test('a restart on the same folder replaces its former self, without being given an id', async () => {
    const world = new World()
    const { start } = counter(world)
    await (await start(world.app(NEVER))).app.stop({ keepPlace: true })
    expect((await start(world.app(NEVER))).partitions()).toEqual([0, 1])
  })

  test('a partition moves only once its new owner has warmed up', async () => {
    const world = new World()
    const { start, sums } = counter(world)
    const options = { ...NEVER, handoverLag: 10 }
    const first = await start(world.instance('first', options))
    await first.send(ones(500))
    await first.app.drain()
    const slow = slowToRestore(world, sums, options)
    await slow.app.start()
    await first.send(ones(500))
    expect(await first.drained()).toEqual(allAt(500, 2))
    expect(first.partitions()).toEqual([0, 1])
    expect(slow.status()).toMatchObject({ partitions: [], standbys: [expect.any(Number)] })

    slow.release()
    await until('the move', () => slow.status().partitions[0]?.state === 'running')
    await first.send(ones(500))
    expect(await first.drained()).toEqual(allAt(500, 3))
    expect(first.partitions()).toHaveLength(1)
  })

  test('a standby takes over without a restore, ahead of an instance that has no copy', async () => {
    const world = new World()
    const { start, sums } = counter(world, { standbys: 1 })
    const options = { ...NEVER, partitions: 1, handoverLag: 10 }
    const owner = await start(world.instance('owner', options))
    const standby = await start(world.instance('standby', options))
    await owner.send(ones(2000))
    await standby.app.drain()
    const cold = await start(world.instance('a-cold-one', options))
    await until('the standby to be kept', () => standbysOf(standby).length === 1)
    const restores = []
    standby.app.on('restore', (event) => event.group === sums.name && restores.push(event))

    await owner.app.stop()
    await until('the takeover', () => standby.partitions().length === 1)
    await standby.send(ones(2000))
    expect(await standby.drained()).toEqual(allAt(2000, 2))
    expect(restores).toEqual([])
    expect(standbysOf(cold)).toEqual([0])
  })

  test('partitions go back to the instances that hold their stores', async () => {
    const world = new World()
    const { start } = counter(world)
    const options = { ...NEVER, partitions: 4, handoverLag: 0 }
    const left = await start(world.instance('left', options))
    const right = await start(world.instance('right', options))
    await balanced([left, right], '2,2')
    await left.send(ones(400))
    await left.app.drain()
    const held = right.partitions()
    await right.app.stop()
    await balanced([left], '4')
    // Under another id, so that only its stores can tell.
    const back = await start(world.instance('right', { ...options, instanceId: 'again', handoverLag: 10_000 }))
    await balanced([left, back], '2,2')
    expect(back.partitions()).toEqual(held)
  })

  test('a member that keeps its place restarts without a rebalance', async () => {
    const world = new World()
    const { start } = counter(world)
    const steady = await start(world.instance('steady', NEVER))
    const restarting = await start(world.instance('restarting', NEVER))
    await balanced([steady, restarting], '1,1')
    const held = restarting.partitions()
    const changes = []
    steady.app.on('assignment', (event) => changes.push(event))
    await restarting.app.stop({ keepPlace: true })
    await steady.send(ones(40))
    const back = await start(world.instance('restarting', NEVER))
    expect(back.partitions()).toEqual(held)
    expect(await back.drained()).toEqual(allAt(40, 1))
    expect(changes).toEqual([])
  })

  test('two live instances under one id: the earlier one stops and says why', async () => {
    const world = new World()
    const { start } = counter(world)
    const earlier = await start(world.instance('one', { instanceId: 'same' }))
    const later = await start(world.instance('two', { instanceId: 'same' }))
    await expect(earlier.app.done).rejects.toMatchObject({ code: 'DUPLICATE_INSTANCE' })
    await later.send(ones(40))
    expect(await later.drained()).toEqual(allAt(40, 1))
  })

  test('a restore and a busy handler that each outlast the session timeout keep the membership', async () => {
    const world = new World()
    const sessionTimeoutMs = 2000
    const busyFor = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
    const { start, sums, input } = counter(world, { before: (_, number) => void (number === 0 && busyFor(50)) })
    const seed = await start()
    await seed.send(ones(100))
    await seed.app.drain()
    await seed.app.stop()
    await world.write(input.name, 0, Array(60).fill(['a', '0']))

    const slow = slowToRestore(world, sums, { sessionTimeoutMs })
    const started = slow.app.start()
    await until('the restore', () => slow.status()?.partitions.length === 2)
    const since = Date.now()
    await until('more than a session to pass', () => Date.now() - since > sessionTimeoutMs * 1.5)
    slow.release()
    await started
    await slow.app.drain()
    expect(slow.status().counts.processed).toBe(60)
    expect(world.logged(/lost its place|goes back/)).toBe(false)
  })
})
