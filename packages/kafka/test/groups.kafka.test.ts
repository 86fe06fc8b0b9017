import { describe, expect, it, onTestFinished } from 'vitest'
import { newTopic, withCode } from '../../../test/contracts/log-support.ts'
import { canRunLocalKafka } from '../../../test/support/kafka/java.ts'
import { brokers } from '../../../test/support/kafka/shared-broker.ts'
import { until } from '../../../test/support/until.ts'
import { newLog, proxiedLog, watch } from './support/clients.ts'
import { startJudge } from './support/judge.ts'
import { member } from './support/members.ts'

/** Member `a` leads. Member `b` follows, behind a proxy. */
async function pair(options = {}) {
  const direct = newLog({ brokers })
  const { log, proxy } = await proxiedLog(brokers)
  const places = await newTopic(direct, { partitions: 4 })
  const a = member(direct, places, { instanceId: 'a' })
  await a.lease()
  const b = member(log, places, { group: a.group, instanceId: 'b', ...options })
  await a.lease(2)
  return { a, b, lease: await b.lease(2), direct, proxy, places, group: a.group }
}

describe.skipIf(!brokers)('a group', () => {
  it.skipIf(!canRunLocalKafka("a group in Kafka's own tools"))("shows in Kafka's own tools", async () => {
    const { group, places, lease } = await pair()
    await lease.commitOffsets([{ ...places[1], offset: 7 }])
    const java = await startJudge()
    onTestFinished(java.close)
    const name = (partition) => `${places[0].topic}-${partition}`
    expect(await java.ask('describeGroup', { brokers: brokers.join(), group })).toEqual({
      members: { a: [name(0), name(2)], b: [name(1), name(3)] },
      offsets: { [name(1)]: 7 },
    })
  })

  it('rebalances each time a follower asks, though its subscription is the same, and keeps its lease', async () => {
    const { a, b, lease } = await pair()
    for (let round = 0; round < 3; round++) {
      const [led, assigned] = [a.led.length, b.assignments.length]
      b.membership.rejoin()
      await until('a rebalance', () => a.led.length > led && b.assignments.length > assigned)
    }
    expect(new Set(b.leases)).toEqual(new Set([lease]))
    const [first, last] = [a.led.at(-3), a.led.at(-1)].map((members) =>
      members.find(({ instanceId }) => instanceId === 'b'),
    )
    expect(last).toMatchObject({ owned: [1, 3], data: 'always the same', generation: first.generation + 2 })
  })

  it.each(['a', 'b'])(
    'hands a restarted %s its old assignment with no rebalance, then rebalances on request',
    async (id) => {
      const { a, b, direct, places, group } = await pair()
      const [old, other] = id === 'a' ? [a, b] : [b, a]
      const seen = other.assignments.length
      await old.membership.close({ leave: false })
      const restarted = member(direct, places, { group, instanceId: id })
      await restarted.lease(2)
      expect([restarted.assignments, other.assignments.length]).toEqual([[old.assignments.at(-1)], seen])

      await restarted.membership.close({ leave: false })
      member(direct, places, { group, instanceId: id }).membership.rejoin()
      await until('a rebalance', () => other.assignments.length > seen)
    },
  )

  it('hands over at once when a member leaves', async () => {
    const { a, b } = await pair({ sessionTimeoutMs: 600_000 })
    await b.membership.close({ leave: true })
    await a.lease(1)
    expect(a.assignments.at(-1).partitions).toEqual([0, 1, 2, 3])
  })

  it('stops the older of two members with one instance id, which then does not evict the newer', async () => {
    const { b, lease, direct, places, group } = await pair()
    const twin = await member(direct, places, { group, instanceId: 'b' }).lease(2)
    expect(await until('an error', () => b.errors[0])).toMatchObject(
      withCode('DUPLICATE_INSTANCE', { place: { group } }),
    )
    expect(lease.lost).toBe(true)
    await b.membership.close({ leave: true })
    await twin.commitOffsets([{ ...places[1], offset: 1 }])
  })

  it('reports a session timeout that the broker refuses, and an assignor that throws', async () => {
    const log = newLog({ brokers })
    const places = await newTopic(log)
    const hasty = member(log, places, { sessionTimeoutMs: 1 })
    expect((await until('an error', () => hasty.errors[0])).message).toContain('group.min.session.timeout.ms')
    const broken = member(log, places, { assign: () => JSON.parse('{') })
    expect(await until('an error', () => broken.errors[0])).toMatchObject(withCode('INTERNAL'))
  })
})

describe.skipIf(!brokers)('a lease', () => {
  it('is lost when the member is expelled, before the next subscription, and a new one follows', async () => {
    const { a, b, lease, proxy, places, direct, group } = await pair({ sessionTimeoutMs: 2000 })
    proxy.refusing = true
    proxy.cut()
    const cutAt = Date.now()
    const commit = watch(lease.commitOffsets([{ ...places[1], offset: 5 }]))
    await a.lease(1)
    expect(lease.confirmedAt).toBeLessThanOrEqual(cutAt)
    const seen = b.events.length

    proxy.heal()
    await expect(commit.promise).rejects.toMatchObject(withCode('COMMIT_INTERRUPTED'))
    expect(await b.lease(2)).not.toBe(lease)
    expect(b.events.slice(seen, seen + 3)).toEqual(['lost', 'subscription', 'assignment'])
    expect(a.led.at(-1).find(({ instanceId }) => instanceId === 'b')).toMatchObject({ owned: [], generation: -1 })
    expect(await direct.committedOffsets(group, [places[1]])).toEqual([undefined])
  })

  it('survives a heartbeat whose connection hangs', async () => {
    const { lease, proxy } = await pair({ sessionTimeoutMs: 4500 })
    await proxy.holdRequest('Heartbeat')
    const heldAt = Date.now()
    await until('a heartbeat after the session would have ended', () => lease.lost || lease.confirmedAt > heldAt + 4500)
    expect(lease.lost).toBe(false)
  })

  it.each(['JoinGroup', 'SyncGroup'])('survives a lost %s reply', async (api) => {
    const { b, lease, proxy } = await pair()
    const assigned = b.assignments.length
    const dropped = proxy.dropReply(api)
    b.membership.rejoin()
    await dropped
    await until('an assignment', () => b.assignments.length > assigned)
    expect(b.leases.at(-1)).toBe(lease)
  })

  it('lets a commit that meets a rebalance wait for the join, and go on under the next generation', async () => {
    const { b, lease, proxy, places, direct, group } = await pair()
    const join = proxy.holdReply('JoinGroup')
    b.membership.rejoin()
    await join
    const refusal = proxy.holdReply('OffsetCommit')
    const commit = watch(lease.commitOffsets([{ ...places[1], offset: 5 }]))
    ;(await refusal).release()
    const beats = proxy.count('Heartbeat')
    await until('heartbeats of the old generation', () => proxy.count('Heartbeat') > beats + 1)
    expect([commit.settled, lease.lost, proxy.count('OffsetCommit')]).toEqual([false, false, 1])

    ;(await join).release()
    await commit.promise
    expect(await direct.committedOffsets(group, [places[1]])).toEqual([5])
  })

  it('is lost when a generation is missed, though the member id stays', async () => {
    const direct = newLog({ brokers })
    const { log, proxy } = await proxiedLog(brokers)
    const places = await newTopic(direct, { partitions: 2 })
    const a = member(direct, places, { instanceId: 'a', sessionTimeoutMs: 3000 })
    await a.lease()
    // Heartbeats keep `b` in the group while its join is held, and the rebalance ends without it.
    const b = member(log, places, { group: a.group, instanceId: 'b', sessionTimeoutMs: 3000 })
    const lease = await b.lease(2)
    await a.lease(2)
    const led = a.led.length
    const join = proxy.holdRequest('JoinGroup')
    a.membership.rejoin()
    await until('a rebalance without b', () => a.led.length > led)
    const commit = watch(lease.commitOffsets([{ ...places[1], offset: 5 }]))
    ;(await join).release()

    await expect(commit.promise).rejects.toThrow('missed a rebalance')
    expect(await b.lease(2)).not.toBe(lease)
    expect(new Set(a.led.flat().map(({ memberId }) => memberId)).size).toBe(2)
    expect(await direct.committedOffsets(a.group, [places[1]])).toEqual([undefined])
  })
})
