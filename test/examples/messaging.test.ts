import { createTester } from 'millrace/testing'
import { describe, expect, test } from 'vitest'
import { blocker, blockRequests } from '../../examples/10-messaging/blocker.ts'
import { collector } from '../../examples/10-messaging/collector.ts'
import { detector } from '../../examples/10-messaging/detector.ts'
import { filter } from '../../examples/10-messaging/filter.ts'
import { delivered, sent } from '../../examples/10-messaging/messages.ts'
import { service } from '../../examples/10-messaging/service.ts'
import { translations, translator } from '../../examples/10-messaging/translator.ts'

const message = (text, from = 'user-1', to = 'user-2') => ({ from, to, text })
const texts = (messages) => messages.map(({ text }) => text)

test('the collector keeps the last five messages, newest first', async () => {
  const tester = await createTester(collector)
  for (const text of 'abcdefg') await tester.send(delivered, 'user-2', message(text))
  expect(texts(await tester.get(collector.table, 'user-2'))).toEqual([...'gfedc'])
  expect(await tester.get(collector.table, 'user-1')).toBeUndefined()
})

test('the blocker remembers the first block until it is lifted', async () => {
  const tester = await createTester(blocker, { now: 1000 })
  await tester.send(blockRequests, 'user-1', { reason: 'spam' })
  await tester.advance(500)
  await tester.send(blockRequests, 'user-1', { reason: 'moderator' })
  expect(await tester.get(blocker.table, 'user-1')).toEqual({ reason: 'spam', since: 1000 })
  await tester.send(blockRequests, 'user-1', 'unblock')
  expect(await tester.entries(blocker.table)).toEqual([])
})

test('the translator sets and removes words', async () => {
  const tester = await createTester(translator)
  await tester.send(translations, 'hello', 'ahoy')
  await tester.send(translations, 'friend', 'mate')
  await tester.send(translations, 'hello', null)
  expect(await tester.entries(translator.table)).toEqual([{ key: 'friend', value: 'mate' }])
})

test('the filter drops blocked senders, translates whole words and keys by recipient', async () => {
  const tester = await createTester(filter)
  await tester.seed(blocker.table, { 'user-3': { reason: 'spam', since: 0 } })
  await tester.seed(translator.table, { hello: 'ahoy', café: '$& galley' })
  await tester.send(sent, 'user-3', message('buy now', 'user-3'))
  await tester.send(sent, 'user-1', message('Hello, hellos: Cafe\u0301?'))
  expect(await tester.read(delivered)).toMatchObject([{ key: 'user-2', value: message('ahoy, hellos: $& galley?') }])
})

describe('the detector', () => {
  test('counts both ends of a message, but no answer from oneself', async () => {
    const tester = await createTester(detector, { partitions: 4 })
    await tester.send(sent, 'user-1', message('hi'))
    await tester.send(sent, 'user-1', message('note', 'user-1', 'user-1'))
    expect(await tester.entries(detector.table)).toEqual([
      { key: 'user-1', value: { sent: 2, received: 0 } },
      { key: 'user-2', value: { sent: 0, received: 1 } },
    ])
  })

  test.each([
    [{ sent: 18, received: 0 }, []],
    [{ sent: 19, received: 5 }, []],
    [{ sent: 19, received: 4 }, ['user-1']],
  ])('after %o, one more message blocks %o', async (counts, blocked) => {
    const tester = await createTester(detector)
    await tester.seed(detector.table, { 'user-1': counts })
    await tester.send(sent, 'user-1', message('hi'))
    expect((await tester.read(blockRequests)).map(({ key }) => key)).toEqual(blocked)
  })
})

describe('the service with all five groups', () => {
  async function start() {
    const tester = await createTester([collector, blocker, translator, filter, detector])
    const routes = service({
      messages: await tester.emitter(sent),
      blocks: await tester.emitter(blockRequests),
      words: await tester.emitter(translations),
      feeds: await tester.view(collector.table),
    })
    const call = async (method, path, body?, type = 'application/json') => {
      const response = await routes.request(path, { method, body, headers: { 'content-type': type } })
      await tester.drain()
      return response
    }
    return { tester, call }
  }

  test('silences a spammer, who starts afresh when unblocked', async () => {
    const { call } = await start()
    const send = (text) => call('POST', '/users/user-1/messages', JSON.stringify({ to: 'user-2', text }))
    const feed = async () => texts(await (await call('GET', '/users/user-2/feed')).json())
    for (let count = 1; count <= 25; count++) await send(`offer ${count}`)
    expect((await feed())[0]).toBe('offer 20')
    await call('DELETE', '/blocks/user-1')
    await send('sorry')
    await send('truly')
    expect((await feed()).slice(0, 2)).toEqual(['truly', 'sorry'])
  })

  test.each([
    [400, 'not JSON', 'POST', '/users/user-1/messages', '{'],
    [400, 'at text', 'POST', '/users/user-1/messages', '{"to":"user-2"}'],
    [400, 'user id', 'POST', '/users/a%20b/messages', '{"to":"user-2","text":"hi"}'],
    [400, 'one word', 'PUT', '/words/two%20words', '{"translation":"x"}'],
    [400, 'Unicode', 'PUT', '/words/hello', '{"translation":"\\ud800"}'],
    [413, 'bytes', 'POST', '/users/user-1/messages', 'x'.repeat(20_000)],
    [415, 'application/json', 'POST', '/users/user-1/messages', '{"to":"user-2","text":"hi"}', 'text/plain'],
  ])('answers %i (%s) and writes nothing', async (status, reason, ...request) => {
    const { tester, call } = await start()
    const response = await call(...request)
    expect([response.status, (await response.json()).error]).toEqual([status, expect.stringContaining(reason)])
    expect([...(await tester.read(sent)), ...(await tester.read(translations))]).toEqual([])
  })
})
