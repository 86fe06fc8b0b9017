import type { Log } from '@millrace/core'
import { describe, expect, it } from 'vitest'
import { batchOf, never, newTopic, PLAIN, readAll, recordsOf, unique, valuesIn, withCode } from './log-support.ts'

export function topicsContract(connect: () => Promise<Log>) {
  describe('topics', () => {
    it('describes them in the order asked, and creates none by asking', async () => {
      const log = await connect()
      const [[one], [three]] = [await newTopic(log), await newTopic(log, { partitions: 3 })]
      const absent = unique('absent')
      expect(await log.describeTopics([three.topic, absent, one.topic])).toEqual([
        { id: three.topicId, partitions: 3 },
        undefined,
        { id: one.topicId, partitions: 1 },
      ])
      expect(one.topicId).not.toBe(three.topicId)
      expect(await log.describeTopics([absent])).toEqual([undefined])
      expect(await log.describeTopics([])).toEqual([])
    })

    it('leaves one that exists as it is, also when two calls race', async () => {
      const log = await connect()
      const name = unique('twice')
      const create = (partitions, retention) =>
        log.createTopic({ name, partitions, settings: { 'retention.ms': retention } })
      await Promise.all([create(2, '86400000'), create(2, '86400000')])
      const before = await log.describeTopics([name])
      await create(5, '1')
      expect(await log.describeTopics([name])).toEqual(before)
      expect(await log.topicSettings([name])).toMatchObject([{ 'retention.ms': '86400000' }])
    })

    it('gives effective settings, defaults included', async () => {
      const log = await connect()
      const [compacted] = await newTopic(log, { settings: { 'cleanup.policy': 'compact', 'retention.ms': '-1' } })
      const [plain] = await newTopic(log)
      const defaults = { 'retention.bytes': '-1', 'delete.retention.ms': '86400000', 'max.message.bytes': '1048588' }
      expect(await log.topicSettings([compacted.topic, plain.topic])).toMatchObject([
        { ...defaults, 'cleanup.policy': 'compact', 'retention.ms': '-1' },
        { ...defaults, 'cleanup.policy': 'delete', 'retention.ms': expect.stringMatching(/^-?\d+$/) },
      ])
    })

    it('refuses a setting that makes no sense', async () => {
      const log = await connect()
      const name = unique('bad')
      await expect(
        log.createTopic({ name, partitions: 1, settings: { 'retention.ms': 'soon' } }),
      ).rejects.toMatchObject(withCode('BROKER_REFUSED', { message: expect.stringContaining('retention.ms') }))
      expect(await log.describeTopics([name])).toEqual([undefined])
    })

    it('answers TOPIC_GONE for the offsets of one that does not exist', async () => {
      const log = await connect()
      const place = { topic: unique('absent'), partition: 0 }
      await expect(log.startOffsets([place])).rejects.toMatchObject(withCode('TOPIC_GONE'))
      await expect(log.highWatermarks([place])).rejects.toMatchObject(withCode('TOPIC_GONE'))
    })
  })
}

export function producerContract(connect: () => Promise<Log>) {
  describe('a producer', () => {
    it.each(['none', 'gzip', 'snappy', 'lz4', 'zstd'])(
      'keeps every field, with compression %s',
      async (compression) => {
        const log = await connect()
        const [place] = await newTopic(log, { settings: { 'retention.ms': '-1' } })
        const headers = { trace: ['a', 'b'], none: null }
        const batch = batchOf(place, [
          ['ключ', '✓', { timestamp: 1_700_000_000_000, headers }],
          [null, '', { timestamp: 5 }],
          ['', null, { timestamp: 1_600_000_000_000 }],
        ])
        expect(await log.producer({ compression }).send(batch)).toBe(0)
        const read = { trace: [Buffer.from('a'), Buffer.from('b')], none: null }
        expect(await readAll(log, place)).toEqual([
          { offset: 0, key: 'ключ', value: '✓', timestamp: 1_700_000_000_000, headers: read },
          { offset: 1, key: null, value: '', timestamp: 5, headers: {} },
          { offset: 2, key: '', value: null, timestamp: 1_600_000_000_000, headers: {} },
        ])
      },
    )

    it('writes concurrent batches once each, in the order of the calls', async () => {
      const log = await connect()
      const places = await newTopic(log, { partitions: 2 })
      const producer = log.producer(PLAIN)
      const numbers = Array.from({ length: 200 }, (_, number) => number)
      const twice = (number) => [number, number].map((value) => ['k', String(value)])
      const offsets = await Promise.all(numbers.map((n) => producer.send(batchOf(places[n % 2], twice(n)))))
      expect(offsets).toEqual(numbers.map((number) => number - (number % 2)))
      const odd = numbers.filter((number) => number % 2 === 1)
      expect(await valuesIn(log, places[1])).toEqual(odd.flatMap((number) => [String(number), String(number)]))
      expect(await log.highWatermarks(places)).toEqual([200, 200])
    })

    it('lets nothing overtake a refused batch, and works again afterwards', async () => {
      const log = await connect()
      const [first, second] = await newTopic(log, { partitions: 2, settings: { 'max.message.bytes': '1000' } })
      const producer = log.producer(PLAIN)
      const send = (place, value) => producer.send(batchOf(place, [['k', value]]))
      await send(first, 'before')
      const outcomes = [send(first, 'x'.repeat(2000)), send(first, 'behind'), send(second, 'elsewhere')]
      expect(await Promise.allSettled(outcomes)).toMatchObject([
        { reason: withCode('RECORD_TOO_LARGE', { message: expect.stringContaining(first.topic) }) },
        { status: 'rejected' },
        { value: 0 },
      ])
      await send(first, 'after')
      expect(await valuesIn(log, first)).toEqual(['before', 'after'])
    })

    it("takes a batch of exactly the topic's limit", async () => {
      const log = await connect()
      const size = 61 + batchOf({}, [['k', 'x'.repeat(500)]]).records.length
      const [place] = await newTopic(log, { settings: { 'max.message.bytes': String(size) } })
      const send = (length) => log.producer(PLAIN).send(batchOf(place, [['k', 'x'.repeat(length)]]))
      expect(await send(500)).toBe(0)
      await expect(send(501)).rejects.toMatchObject(withCode('RECORD_TOO_LARGE'))
    })

    it('refuses a topic that does not exist', async () => {
      const log = await connect()
      const batch = batchOf({ topic: unique('absent'), partition: 0 }, [['k', 'v']])
      await expect(log.producer(PLAIN).send(batch)).rejects.toMatchObject(withCode('TOPIC_GONE'))
    })

    it("gives the log's own time where the topic asks for it", async () => {
      const log = await connect()
      const [place] = await newTopic(log, { settings: { 'message.timestamp.type': 'LogAppendTime' } })
      await log.producer(PLAIN).send(batchOf(place, [['k', 'v', { timestamp: 5 }]]))
      expect((await readAll(log, place))[0].timestamp).toBeGreaterThan(Date.now() - 3_600_000)
    })
  })
}

export function readerContract(connect: () => Promise<Log>) {
  async function filled(values, options = {}) {
    const log = await connect()
    const places = await newTopic(log, options)
    const producer = log.producer(PLAIN)
    const send = (place, ...batch) =>
      producer.send(
        batchOf(
          place,
          batch.map((value) => ['k', value]),
        ),
      )
    for (const batch of values) await send(places[0], ...batch)
    return { log, places, place: places[0], send, reader: log.reader({ maxBytes: 1 << 20 }) }
  }
  const valuesOf = (fetched) => recordsOf(fetched).map(({ value }) => value)

  describe('a reader', () => {
    it('starts in the middle of a batch', async () => {
      const { place, reader } = await filled([['a', 'b', 'c', 'd']])
      const fetched = await reader.fetch({ ...place, offset: 1 }, never)
      expect(fetched).toMatchObject({ topic: place.topic, partition: 0, offset: 1, nextOffset: 4, highWatermark: 4 })
      expect(fetched.bytes).toBeGreaterThan(0)
      expect(valuesOf(fetched)).toEqual(['b', 'c', 'd'])
    })

    it('keeps to its byte limit, but gives a larger batch whole', async () => {
      const sizes = [400, 400, 400, 5000, 400]
      const { log, place } = await filled(sizes.map((size) => ['x'.repeat(size)]))
      const reader = log.reader({ maxBytes: 1000 })
      expect((await reader.fetch({ ...place, offset: 0 }, never)).nextOffset).toBe(2)
      expect((await reader.fetch({ ...place, offset: 3 }, never)).nextOffset).toBe(4)
      expect((await readAll(log, place, { maxBytes: 1000 })).map(({ value }) => value.length)).toEqual(sizes)
    })

    it('answers empty at the end of a quiet partition', async () => {
      const { place, reader } = await filled([['a']])
      const fetched = await reader.fetch({ ...place, offset: 1 }, never)
      expect(fetched).toMatchObject({ batches: [], offset: 1, nextOffset: 1, highWatermark: 1 })
    })

    it('serves several calls on one partition, none behind the long poll of another', async () => {
      const { place, reader, send } = await filled([['a', 'b']])
      const order = []
      const follow = async (offset) => {
        for (;;) {
          const fetched = await reader.fetch({ ...place, offset }, never)
          order.push(offset)
          if (fetched.nextOffset > offset) return valuesOf(fetched)
        }
      }
      const waiting = [follow(2), follow(2)]
      expect(await Promise.all([follow(0), follow(1)])).toEqual([['a', 'b'], ['b']])
      expect(order.slice(0, 2).sort()).toEqual([0, 1])
      await send(place, 'c')
      expect(await Promise.all(waiting)).toEqual([['c'], ['c']])
    })

    it('refuses offsets outside the partition, and another topic id, while others go on', async () => {
      const { log, places, place, reader } = await filled([['a'], ['b', 'c', 'd']], { partitions: 2 })
      const [other] = await newTopic(log)
      await log.trim([{ ...place, offset: 2 }])
      const fetch = (request) => reader.fetch(request, never)
      const outcomes = await Promise.allSettled([
        fetch({ ...place, offset: 1 }),
        fetch({ ...places[1], offset: 9 }),
        fetch({ ...place, offset: 2, topicId: other.topicId }),
        fetch({ topic: unique('absent'), partition: 0, offset: 0, topicId: 'AAAAAAAAAAAAAAAAAAAABw' }),
        fetch({ ...place, offset: 2 }).then(valuesOf),
      ])
      expect(outcomes).toMatchObject([
        { reason: withCode('OFFSET_OUT_OF_RANGE', { place: { topic: place.topic, partition: 0 } }) },
        { reason: withCode('OFFSET_OUT_OF_RANGE') },
        { reason: withCode('TOPIC_GONE') },
        { reason: withCode('TOPIC_GONE') },
        { value: ['c', 'd'] },
      ])
    })

    it('sees a trim, which never moves back and keeps the offsets', async () => {
      const { log, place, send } = await filled([['a', 'b'], ['c']])
      await log.trim([{ ...place, offset: 3 }])
      await log.trim([{ ...place, offset: 1 }])
      expect([await log.startOffsets([place]), await log.highWatermarks([place])]).toEqual([[3], [3]])
      expect(await send(place, 'd')).toBe(3)
      expect(await valuesIn(log, place)).toEqual(['d'])
    })

    it("rejects with its signal's reason, and reads on afterwards", async () => {
      const { place, reader } = await filled([['a']])
      const stop = new AbortController()
      const waiting = reader.fetch({ ...place, offset: 1 }, stop.signal)
      stop.abort('enough')
      await expect(waiting).rejects.toBe('enough')
      await expect(reader.fetch({ ...place, offset: 0 }, stop.signal)).rejects.toBe('enough')
      expect(valuesOf(await reader.fetch({ ...place, offset: 0 }, never))).toEqual(['a'])
    })

    it.each(['reader', 'log'])('rejects waiting and later calls once the %s is closed', async (which) => {
      const parts = await filled([])
      const fetch = () => parts.reader.fetch({ ...parts.place, offset: 0 }, never)
      const waiting = expect(fetch()).rejects.toMatchObject(withCode('INVALID_STATE'))
      await parts[which].close()
      await waiting
      await expect(fetch()).rejects.toMatchObject(withCode('INVALID_STATE'))
    })
  })
}
