import { randomBytes } from 'node:crypto'
import { describe, expect, it } from 'vitest'
import {
  batchOf,
  never,
  newTopic,
  PLAIN,
  readAll,
  recordsOf,
  unique,
  valuesIn,
  withCode,
} from '../../../test/contracts/log-support.ts'
import { brokers } from '../../../test/support/kafka/shared-broker.ts'
import { until } from '../../../test/support/until.ts'
import { splitBatches } from '../src/batch/decode.ts'
import * as at from '../src/batch/layout.ts'
import { Fetch } from '../src/protocol/record-apis.ts'
import { WireReader } from '../src/protocol/wire.ts'
import { asAdmin, newLog, otherProducer, proxiedLog, watch } from './support/clients.ts'

const valuesOf = (records) => records.map(({ value }) => value)
const send = (transaction, { topic }, value, key = null) => transaction.send({ topic, messages: [{ key, value }] })
const openTransaction = async () => (await otherProducer(brokers, unique('other'))).transaction()

/** The record counts of the batches in a Fetch reply, as the broker sent them. */
function countsIn({ frame }) {
  const [{ records }] = Fetch.response.read(new WireReader(frame.subarray(9))).topics[0].partitions
  return Array.from(splitBatches(records), (batch) => batch.readInt32BE(at.COUNT))
}

describe.skipIf(!brokers)('read_committed', () => {
  it('hides an aborted transaction in which a key looks like an abort marker', async () => {
    const log = newLog({ brokers })
    const [place] = await newTopic(log)
    const producer = await otherProducer(brokers, unique('other'))
    const aborted = await producer.transaction()
    await send(aborted, place, 'aborted 1')
    await send(aborted, place, 'aborted 2', Buffer.alloc(4))
    await send(aborted, place, 'aborted 3')
    await aborted.abort()
    const committed = await producer.transaction()
    await send(committed, place, 'kept', Buffer.alloc(4))
    await committed.commit()
    expect(await valuesIn(log, place)).toEqual(['kept'])
  })

  it('hides overlapping aborted transactions from a fetch that starts at any offset, of any size', async () => {
    const log = newLog({ brokers })
    const [place] = await newTopic(log)
    const [a, b, c] = [await openTransaction(), await openTransaction(), await openTransaction()]
    for (const round of [1, 2]) {
      await send(a, place, `a${round}`)
      await send(b, place, `b${round}`)
      await send(c, place, `c${round}`)
    }
    await a.abort()
    await send(b, place, 'b3')
    await c.commit()
    await b.abort()
    await until('three markers', async () => (await log.highWatermarks([place]))[0] === 10)

    const committed = [
      { offset: 2, value: 'c1' },
      { offset: 5, value: 'c2' },
    ]
    for (let from = 0; from < 10; from++) {
      for (const maxBytes of [1, 200, 1 << 20]) {
        expect(await readAll(log, place, { from, maxBytes })).toMatchObject(committed.filter((r) => r.offset >= from))
      }
    }
  })

  it('stops at an open transaction, and goes on once it is decided', async () => {
    const log = newLog({ brokers })
    const [place] = await newTopic(log)
    const open = await openTransaction()
    await send(open, place, 'undecided')
    await log.producer(PLAIN).send(batchOf(place, [['k', 'later']]))
    const blocked = await log.reader({ maxBytes: 1 << 20 }).fetch({ ...place, offset: 0 }, never)
    expect(blocked).toMatchObject({ batches: [], nextOffset: 0, highWatermark: 2 })
    await open.commit()
    expect(await valuesIn(log, place)).toEqual(['undecided', 'later'])
  })

  it('advances over empty batches and gaps that compaction leaves', async () => {
    const { log, proxy } = await proxiedLog(brokers)
    const settings = { 'cleanup.policy': 'compact', 'segment.ms': '1000', 'min.cleanable.dirty.ratio': '0' }
    const [place] = await newTopic(log, { settings })
    // Segments roll by record time. The cleaner keeps each live producer's last batch, even when it is empty.
    const start = Date.now() - 60_000
    const write = (producer, key, value, later = 0) =>
      producer.send(batchOf(place, [[key, value, { timestamp: start + later }]]))
    const main = log.producer(PLAIN)
    await write(main, 'first', 'kept')
    await write(log.producer(PLAIN), 'k', 'emptied')
    for (const value of ['gap 1', 'gap 2', 'gap 3']) await write(main, 'k', value)
    await write(log.producer(PLAIN), 'k', 'emptied too')
    await write(main, 'k', 'last')
    await write(main, 'roll', 'end', 5000)
    await until('compaction', async () => (await valuesIn(log, place)).length === 3)

    const reply = proxy.holdReply('Fetch')
    const reading = valuesIn(log, place)
    expect(countsIn(await reply)).toEqual([1, 0, 0, 1])
    ;(await reply).release()
    expect(await reading).toEqual(['kept', 'last', 'end'])
    for (let from = 1; from <= 6; from++) {
      expect(valuesOf(await readAll(log, place, { from, maxBytes: 1 }))).toEqual(['last', 'end'])
    }
  })
})

describe.skipIf(!brokers)('a reader', () => {
  it('never reads a re-created topic under its old id, whatever it had cached', async () => {
    const [log, other] = [newLog({ brokers }), newLog({ brokers })]
    const [old] = await newTopic(log)
    await log.producer(PLAIN).send(batchOf(old, [['k', 'old']]))
    expect(await valuesIn(log, old)).toEqual(['old'])
    await asAdmin(brokers, (admin) => admin.deleteTopics({ topics: [old.topic] }))
    await until('the deletion', async () => !(await other.describeTopics([old.topic]))[0])
    const [renewed] = await newTopic(other, { name: old.topic })
    await other.producer(PLAIN).send(batchOf(renewed, [['k', 'new']]))

    const stale = log.reader({ maxBytes: 1000 }).fetch({ ...old, offset: 0 }, never)
    await expect(stale).rejects.toMatchObject(
      withCode('TOPIC_GONE', { message: expect.stringContaining('created again') }),
    )
    expect(await valuesIn(log, renewed)).toEqual(['new'])
  })

  it('serves a new call while other polls hang', async () => {
    const { log, proxy } = await proxiedLog(brokers, { requestTimeout: 600_000 })
    const places = await newTopic(log, { partitions: 4 })
    await log.producer(PLAIN).send(batchOf(places[3], [['k', 'v']]))
    const reader = log.reader({ maxBytes: 1000 })
    for (const place of places.slice(0, 3)) {
      const held = proxy.holdRequest('Fetch')
      watch(reader.fetch({ ...place, offset: 0 }, never))
      await held
    }
    expect(valuesOf(recordsOf(await reader.fetch({ ...places[3], offset: 0 }, never)))).toEqual(['v'])
  })

  it('takes turns between partitions when one batch fills a response', async () => {
    const log = newLog({ brokers })
    const places = await newTopic(log, { partitions: 6 })
    const producer = log.producer(PLAIN)
    const batches = (place) =>
      Array.from({ length: place.partition === 0 ? 200 : 3 }, () => batchOf(place, [[null, randomBytes(2000)]]))
    await Promise.all(places.flatMap(batches).map((batch) => producer.send(batch)))
    const reader = log.reader({ maxBytes: 3000 })
    const served = []
    const ends = await log.highWatermarks(places)
    await Promise.all(
      places.map(async (place) => {
        for (let offset = 0; offset < ends[place.partition]; served.push(place.partition)) {
          offset = (await reader.fetch({ ...place, offset }, never)).nextOffset
        }
      }),
    )
    expect(served).toHaveLength(215)
    expect(served.findLastIndex((partition) => partition !== 0)).toBeLessThan(50)
  })

  it('sends as few requests for 40 partitions as for one, as do writes and lookups', async () => {
    const { log, proxy } = await proxiedLog(brokers)
    const places = await newTopic(log, { partitions: 40 })
    const [producer, reader] = [log.producer(PLAIN), log.reader({ maxBytes: 1 << 20 })]
    const writeAll = () => Promise.all(places.map((place) => producer.send(batchOf(place, [['k', 'v']]))))
    await writeAll()
    async function requests(api, work) {
      const before = proxy.count(api)
      await work()
      return proxy.count(api) - before
    }
    const each = (ask) => () => Promise.all(places.map(ask))
    expect(await requests('Produce', writeAll)).toBe(1)
    expect(
      await requests(
        'ListOffsets',
        each((place) => log.highWatermarks([place])),
      ),
    ).toBe(1)
    expect(
      await requests(
        'Fetch',
        each((place) => reader.fetch({ ...place, offset: 0 }, never)),
      ),
    ).toBe(1)
    expect(
      await requests(
        'Fetch',
        each((place) => reader.fetch({ ...place, offset: 2 }, never)),
      ),
    ).toBeLessThan(4)
  })

  it('reports a batch that was damaged on the way', async () => {
    const { log, proxy } = await proxiedLog(brokers)
    const [place] = await newTopic(log)
    await log.producer(PLAIN).send(batchOf(place, [['k', 'one hundred']]))
    const reply = proxy.holdReply('Fetch')
    const reading = watch(valuesIn(log, place))
    const { frame, release } = await reply
    frame.write('two', frame.indexOf('one hundred'))
    release()
    await expect(reading.promise).rejects.toMatchObject(
      withCode('CORRUPT_RECORD', { place: { topic: place.topic, offset: 0 } }),
    )
  })
})

describe.skipIf(!brokers)('a fetch at the end of a quiet partition', () => {
  it('goes on while its caller keeps waiting, and ends with a record or when told', async () => {
    const log = newLog({ brokers })
    const [place] = await newTopic(log)
    const reader = log.reader({ maxBytes: 1 << 20 })
    const fetch = (keepWaiting?) => reader.fetch({ ...place, offset: 0 }, never, keepWaiting)
    // A new partition refuses fetches until its leader is ready, and a refusal ends a quiet wait.
    await fetch()
    let asked = 0
    const empty = await fetch(() => ++asked < 2)
    expect([asked, empty.batches]).toEqual([2, []])

    const waiting = fetch(() => ++asked > 0)
    await until('a quiet poll', () => asked > 2)
    await log.producer(PLAIN).send(batchOf(place, [[null, 'a']]))
    expect(valuesOf(recordsOf(await waiting))).toEqual(['a'])
  })
})
