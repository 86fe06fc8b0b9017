import { join } from 'node:path'
import { codec, stream } from 'millrace'
import { expect, test } from 'vitest'
import { startChild } from '../support/child.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { until } from '../support/until.ts'
import { describeOnLog, World } from '../support/world.ts'

const KEYS = Array.from({ length: 40 }, (_, index) => `key-${index}`)

describeOnLog('chains of timers', () => {
  test('neither break nor repeat through a rebalance, a kill that a standby takes over, and a return', async () => {
    const world = new World()
    const name = world.name('g')
    const instance = (instanceId) => {
      const config = { brokers, name, instanceId, dataDir: join(world.dataDir, instanceId) }
      const child = startChild(new URL('ticking.ts', import.meta.url), [JSON.stringify(config)])
      const status = () => child.reports.at(-1)
      const ticksOn = async (partitions) => {
        const running = () => status()?.partitions?.filter(({ state }) => state === 'running').length
        await until(`${instanceId} to run ${partitions} partitions`, () => running() === partitions)
        const { processed } = status().counts
        await until(`${instanceId} to tick`, () => status().counts.processed > processed + 200)
      }
      return { ...child, status, ticksOn }
    }
    const driver = world.app({ partitions: 4 })
    const emitter = driver.emitter(stream(`${name}-starts`, codec.json()))
    await driver.start()
    await Promise.all(KEYS.map((key) => emitter.emit(key, 1)))

    const first = instance('first')
    await first.ticksOn(4)
    const second = instance('second')
    await second.ticksOn(2)
    await until('the standbys', () => second.status().standbys.length === 2)
    await first.kill()
    await second.ticksOn(4)
    const returned = instance('first')
    await returned.ticksOn(2)
    second.child.kill('SIGTERM')
    await returned.ticksOn(4)

    await Promise.all(KEYS.map((key) => emitter.emit(key, 0)))
    const ticks = await until('every chain to end', async () => {
      const records = await world.read(`${name}-ticks`)
      return records.filter(({ value }) => value === '[]').length >= KEYS.length && records
    })
    for (const key of KEYS) {
      const chain = ticks.filter((record) => record.key === key).map(({ value }) => JSON.parse(value))
      expect(chain.length).toBeGreaterThan(5)
      expect(chain).toEqual([...chain.slice(1).map((_, index) => [index, index]), []])
    }
  })
})
