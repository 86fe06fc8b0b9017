import { describe, expect, test } from 'vitest'
import { Fetcher } from '../../packages/core/src/fetch/fetcher.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { until } from '../support/until.ts'
import { World } from '../support/world.ts'

describe.skipIf(!brokers)('a quiet input', () => {
  test('wakes its task once, and again only when records come or are expected', async () => {
    const world = new World(brokers)
    const topic = world.name('quiet')
    await world.createTopic(topic, 1)
    await world.withLog(async (log) => {
      const [{ id: topicId }] = await log.describeTopics([topic])
      const fetcher = new Fetcher(log, 1 << 20)
      const follow = (demand) => {
        const heard = []
        const take = async (fetched) => void heard.push(fetched.nextOffset)
        const start = { topic, topicId, partition: 0, offset: 0 }
        fetcher.follow(start, new AbortController().signal, async () => {}, take, demand).catch(() => {})
        return heard
      }
      const demand = { urgent: false, behind: false }
      const task = follow(demand)
      // A table's copy hears every empty answer, so it counts the polls.
      const copy = follow(undefined)
      await until('four polls', () => copy.length >= 4)
      expect(task).toEqual([0])

      demand.behind = true
      const polls = copy.length
      await until('three more polls', () => copy.length >= polls + 3)
      expect(task.length).toBeGreaterThan(1)

      demand.behind = false
      await world.write(topic, 0, [['key', 'value']])
      await until('the record', () => task.includes(1))
      await fetcher.close()
    })
  })
})
