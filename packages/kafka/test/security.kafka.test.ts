import { connect } from 'node:net'
import { inspect } from 'node:util'
import { silentLogger } from '@millrace/core'
import { codec, createApp, group, stream, table } from 'millrace'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import {
  batchOf,
  never,
  newTopic,
  PLAIN,
  transactional,
  unique,
  valuesIn,
  withCode,
} from '../../../test/contracts/log-support.ts'
import { canRunLocalKafka } from '../../../test/support/kafka/java.ts'
import { freePort } from '../../../test/support/kafka/ports.ts'
import { commandWorks, prerequisite } from '../../../test/support/prerequisite.ts'
import { tempFolder } from '../../../test/support/temp.ts'
import { until } from '../../../test/support/until.ts'
import { newLog } from './support/clients.ts'
import { member } from './support/members.ts'
import { PASSWORD, startSecuredBroker, token } from './support/secured-broker.ts'

const SUITES = 'the security tests'
const canRun =
  canRunLocalKafka(SUITES) && prerequisite(commandWorks('openssl', 'version'), SUITES, 'install OpenSSL 3.')
const WRONG = 'wrong-horse-staple'

describe.skipIf(!canRun)('a secured broker', () => {
  let broker
  beforeAll(async () => {
    broker = await startSecuredBroker()
  })
  afterAll(() => broker?.close())

  const tls = (listener, ssl = {}) => ({ brokers: broker.at(listener), ssl: { ca: broker.ca, ...ssl } })
  const sasl = (mechanism, password = PASSWORD, username = 'trusted') => ({
    ...tls('SASL'),
    sasl: Object.freeze({ mechanism, username, password }),
  })
  const oauth = (oauthBearerProvider) => ({
    brokers: broker.at('OAUTH'),
    sasl: { mechanism: 'oauthbearer', oauthBearerProvider },
  })

  async function startWork(log) {
    await log.connect()
    const [place] = await newTopic(log)
    const [lease, producer] = [await member(log, [place]).lease(), await transactional(log)]
    const commit = (value) =>
      producer.commit({ batches: [batchOf(place, [['k', value]])], offsets: [{ ...place, offset: 1 }], lease })
    return { place, lease, commit }
  }

  it.each([
    ['TLS', () => tls('TLS')],
    ['mutual TLS', () => tls('MUTUAL', broker.client)],
    ['PLAIN', () => sasl('plain')],
    ['SCRAM-SHA-256', () => sasl('scram-sha-256')],
    ['SCRAM-SHA-512', () => sasl('scram-sha-512')],
  ])('serves a client over %s', async (_, config) => {
    const log = newLog(config())
    const { place, commit } = await startWork(log)
    await commit('v')
    expect(await valuesIn(log, place)).toEqual(['v'])
    expect(log.lines).toEqual([])
  })

  it('serves a client over OAUTHBEARER as its tokens expire, and when their provider fails for a time', async () => {
    const expiries = []
    let failures = 0
    const log = newLog(
      oauth(async () => {
        if (expiries.length === 2 && failures++ < 3) throw new Error('the identity server is down')
        // As providers do, it hands out one token for as long as that lasts.
        if (!(expiries.at(-1) > Date.now())) expiries.push(Date.now() + 2000)
        return { value: token(expiries.at(-1)) }
      }),
    )
    const { place, lease, commit } = await startWork(log)
    const values = []
    while (expiries.length < 4) {
      values.push(`v${values.length}`)
      await commit(values.at(-1))
    }
    expect(await valuesIn(log, place)).toEqual(values)
    expect([lease.lost, failures > 3]).toEqual([false, true])
  })

  const expired = token(Date.now() - 60_000)

  it.concurrent.for([
    [
      'an untrusted broker',
      () => tls('TLS', { ca: broker.stranger.cert }),
      'AUTHENTICATION_FAILED',
      /certificate of .* not accepted.*ssl\.ca/,
    ],
    [
      'another host name',
      () => tls('TLS', { servername: 'elsewhere.test' }),
      'AUTHENTICATION_FAILED',
      /elsewhere\.test/,
    ],
    ['no client certificate', () => tls('MUTUAL'), 'AUTHENTICATION_FAILED', /refused this client's certificate/],
    [
      'an untrusted client',
      () => tls('MUTUAL', broker.stranger),
      'AUTHENTICATION_FAILED',
      /refused this client's certificate/,
    ],
    ['a key that is no key', () => tls('MUTUAL', { ...broker.client, key: WRONG }), 'CONNECTION_FAILED', /kafka\.ssl/],
    ['a wrong PLAIN password', () => sasl('plain', WRONG), 'AUTHENTICATION_FAILED', /Invalid username or password/],
    ['a wrong SCRAM password', () => sasl('scram-sha-512', WRONG), 'AUTHENTICATION_FAILED', /invalid credentials/],
    [
      'another mechanism',
      () => ({ ...sasl('plain'), ssl: false, brokers: broker.at('OAUTH') }),
      'AUTHENTICATION_FAILED',
      /mechanism/,
    ],
    ['an expired token', () => oauth(async () => ({ value: expired })), 'AUTHENTICATION_FAILED', /invalid_token/],
    [
      'no token',
      () => oauth(() => Promise.reject(new Error('it is down'))),
      'AUTHENTICATION_FAILED',
      /gave no token: it is down/,
    ],
    ['SASL left out', () => tls('SASL'), 'CONNECTION_FAILED', /TLS on, SASL off/],
    ['TLS left out', () => ({ brokers: broker.at('TLS') }), 'CONNECTION_FAILED', /TLS off/],
    ['TLS where there is none', () => tls('CLIENT'), 'CONNECTION_FAILED', /TLS on/],
    ['SASL where there is none', () => ({ ...sasl('plain'), ...tls('TLS') }), 'AUTHENTICATION_FAILED', /SASL/],
  ])(
    'fails to connect with %s, naming the cause and no secret',
    async ([, config, code, cause], { expect, onTestFinished }) => {
      const log = newLog(config(), onTestFinished)
      const error = await log.connect().catch((error) => error)
      expect(error).toMatchObject(withCode(code, { message: expect.stringMatching(cause) }))
      const told = inspect([error, log.lines], { depth: null, showHidden: true })
      for (const secret of [PASSWORD, WRONG, expired, 'PRIVATE KEY']) expect(told).not.toContain(secret)
    },
  )

  it('names an advertised address that cannot be reached', async () => {
    const [port] = broker.at('CLIENT').map((address) => Number(address.split(':')[1]))
    const [front, closed] = [await freePort(), await freePort()]
    const socketFactory = (to) => connect({ host: to.host, port: to.port === front ? port : closed }, to.onConnect)
    const log = newLog({ brokers: [`127.0.0.1:${front}`], socketFactory })
    await expect(log.connect()).rejects.toThrow(/sends clients to .* ECONNREFUSED .* advertised\.listeners/)
  })

  it('names the resource and the operation that a client lacks', async () => {
    const log = newLog(sasl('plain', PASSWORD, 'nobody'))
    const [place] = await newTopic(newLog(tls('TLS')))
    const denied = (call, acl) =>
      expect(call).rejects.toMatchObject(withCode('NOT_AUTHORIZED', { message: expect.stringContaining(acl) }))
    const topic = `on topic ${place.topic}`
    await denied(log.describeTopics([place.topic]), `Describe ${topic}`)
    await denied(log.committedOffsets('g', [place]), 'Describe on group g')
    await denied(log.fence('t'), 'Write on transactional id t')

    const fresh = unique('fresh')
    await broker.grant('nobody', [
      ['TOPIC', place.topic, 'DESCRIBE'],
      ['TOPIC', fresh, 'DESCRIBE'],
      ['GROUP', 'g', 'DESCRIBE'],
      ['TOPIC', unique('other'), 'WRITE'],
    ])
    await denied(log.producer(PLAIN).send(batchOf(place, [['k', 'v']])), `Write ${topic}`)
    await denied(log.reader({ maxBytes: 1 }).fetch({ ...place, offset: 0 }, never), `Read ${topic}`)
    await denied(log.topicSettings([place.topic]), `DescribeConfigs ${topic}`)
    await denied(log.trim([{ ...place, offset: 1 }]), `Delete ${topic}`)
    await denied(log.createTopic({ name: fresh, partitions: 1, settings: {} }), `Create on topic ${fresh}`)
    await log.createTopic({ name: place.topic, partitions: 1, settings: {} })
    const { errors } = member(log, [place], { group: 'g' })
    await denied(
      until('an error', () => errors[0]).then((error) => Promise.reject(error)),
      'Read on group g',
    )
  })

  it('runs an app that has only the rights that its description implies', async () => {
    const name = unique('shop')
    const orders = stream(`${name}-orders`, codec.json())
    const receipts = stream(`${name}-receipts`, codec.json())
    const [people, prices] = ['people', 'prices'].map((kind) => table(`${name}-${kind}`, codec.json()))
    const shop = group(name, {
      table: codec.json(),
      loop: codec.json(),
      joins: [people],
      lookups: [prices],
      outputs: [receipts],
    })
      .on(orders, (ctx, { item, seller }) => {
        const price = ctx.lookup(prices, item)
        ctx.setValue((ctx.value() ?? 0) - price)
        ctx.loopback(seller, price)
        ctx.emit(receipts, ctx.key, `${ctx.join(people)} paid ${price}`)
      })
      .onLoop((ctx, price) => ctx.setValue((ctx.value() ?? 0) + price))

    const complaints = []
    const complain = (_, message) => complaints.push(message)
    const logger = { ...silentLogger, warn: complain, error: complain }
    const options = { logger, topics: 'validate', housekeepingIntervalMs: 100 }
    const app = createApp({ ...options, kafka: sasl('plain', PASSWORD, 'app'), dataDir: tempFolder() })
    onTestFinished(() => app.stop())
    const [emitter, view] = [app.emitter(orders), app.view(shop.table)]
    app.processor(shop)

    const { topics, groupIds, transactionalIdPrefixes } = app.describe()
    const operator = newLog(tls('TLS'))
    for (const topic of topics) await operator.createTopic({ ...topic, partitions: 2 })
    await broker.grant('app', [
      ...topics.flatMap(({ name, access }) =>
        [...access, 'describe_configs'].map((right) => ['TOPIC', name, right.toUpperCase()]),
      ),
      ...groupIds.map((id) => ['GROUP', id, 'READ']),
      ...transactionalIdPrefixes.map((prefix) => ['TRANSACTIONAL_ID', `${prefix}*`, 'WRITE']),
    ])
    const supplier = createApp({ ...options, kafka: tls('TLS'), dataDir: tempFolder() })
    onTestFinished(() => supplier.stop())
    const [person, price] = [supplier.emitter(people), supplier.emitter(prices)]
    await supplier.start()
    await Promise.all([person.emit('buyer', 'Buyer'), price.emit('tea', 3)])

    await app.start()
    await emitter.emit('buyer', { item: 'tea', seller: 'seller' })
    await app.drain()
    expect([await view.get('buyer'), await view.get('seller')]).toEqual([-3, 3])
    const partitionsOf = async (topic) => {
      const [{ id }] = await operator.describeTopics([topic])
      return [0, 1].map((partition) => ({ topic, partition, topicId: id }))
    }
    const written = await Promise.all((await partitionsOf(receipts.name)).map((place) => valuesIn(operator, place)))
    expect(written.flat()).toEqual(['"Buyer paid 3"'])
    const loop = await partitionsOf(`${name}-loop`)
    await until('the loop to be trimmed', async () => (await operator.startOffsets(loop)).some(Boolean))
    await app.stop()
    expect(complaints).toEqual([])
  })
})
