import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { schemaRegistry } from 'millrace/avro'
import { afterAll, describe, expect, test } from 'vitest'
import { commandWorks, prerequisite } from '../support/prerequisite.ts'
import { tempFolder } from '../support/temp.ts'
import { registryContract } from './registry.contract.ts'
import { startRegistry } from './registry-server.ts'
import { decoded, framed, prepare, registryForTest } from './support.ts'

const shared = await startRegistry()
afterAll(() => shared.close())
describe('on the local registry', () =>
  registryContract(
    () => shared.url,
    (subject) => shared.frozen.add(subject),
  ))

const ONE = framed(1, [2])

async function withOneSchema(options?) {
  const server = await registryForTest(options)
  server.add('numbers', '"int"')
  return server
}

const read = (options) => decoded(schemaRegistry(options).avro(), ONE)

test('a schema is fetched once for all codecs, and a reader registers nothing', async () => {
  const server = await withOneSchema()
  const registry = schemaRegistry({ url: server.url })
  const codecs = [registry.avro(), registry.avro({ schema: 'long' })]
  expect(await Promise.all(codecs.map((codec) => decoded(codec, ONE)))).toEqual([1, 1n])
  expect(await decoded(registry.avro(), ONE)).toBe(1)
  expect(server.requests).toEqual(['GET /schemas/ids/1'])
})

const answer = (status, body, headers?) => (_, response) => response.writeHead(status, headers).end(body)

test.for([
  ['a 500', answer(500, '{"error_code":50001,"message":"Error in the backend data store"}')],
  ['a 429', 429],
  ["a proxy's 404", 404],
  ['the 404 of a wrong path', answer(404, '{"error_code":404,"message":"HTTP 404 Not Found"}')],
  ['a login page', 200],
  ['JSON without a schema', answer(200, '{}')],
  ['a redirect', answer(302, '', { location: '/elsewhere' })],
  ['an answer that is too long', answer(200, Buffer.alloc(17 << 20, ' '))],
  ['an answer that stops half-way', (_, response) => response.writeHead(200).write('{"sch')],
  ['a reset', 'reset'],
  ['silence', 'hang'],
])('%s is an outage, and is not remembered', async ([, fault]) => {
  const server = await withOneSchema()
  const codec = schemaRegistry({ url: server.url, timeoutMs: 300 }).avro()
  server.fault = fault
  await expect(prepare(codec, { needs: ['1'] })).rejects.toMatchObject({
    code: 'CONNECTION_FAILED',
    message: expect.stringContaining(server.url),
  })
  server.fault = undefined
  await expect.poll(() => decoded(codec, ONE), { timeout: 60_000 }).toBe(1)
})

test('the next node is tried when one is down', async () => {
  const [down, up] = [await withOneSchema(), await withOneSchema()]
  down.fault = 503
  expect(await read({ url: [down.url, up.url] })).toBe(1)
})

test('a subject stays one step of the path', async () => {
  const server = await registryForTest()
  for (const subject of ['a/b?c#d é', '..']) {
    await prepare(schemaRegistry({ url: `${server.url}/` }).avro({ schema: 'int', subject }), { writes: true })
    expect(server.requests).toContain(`POST /subjects/${encodeURIComponent(subject)}/versions`)
  }
})

test.for([
  ['JSON', Buffer.from('{"a":1}'), "not in Confluent's wire format"],
  ['a short header', Buffer.from([0, 0, 1]), "not in Confluent's wire format"],
  ['a negative id', framed(-1, [2]), "not in Confluent's wire format"],
  ['a payload of another schema', framed(1, [2, 2]), 'bytes follow the value'],
  [
    'a schema that cannot be resolved',
    framed(2, [0]),
    "id 2, cannot be used: the writer's string cannot be read as long",
  ],
  ['a Protobuf schema', framed(3, [0]), 'is of type PROTOBUF'],
])('%s is a bad message', async ([, bytes, message]) => {
  const server = await withOneSchema()
  server.add('text', '"string"')
  server.add('proto', 'syntax = "proto3";', { schemaType: 'PROTOBUF' })
  const codec = schemaRegistry({ url: server.url }).avro({ schema: 'long' })
  await prepare(codec, { needs: ['1', '2', '3'] })
  expect(() => codec.decode(bytes)).toThrow(message)
})

test.for([
  ['http://json-schema.org/draft-07/schema#', { items: [{ type: 'integer' }] }],
  ['https://json-schema.org/draft/2019-09/schema', { items: [], unevaluatedItems: { type: 'integer' } }],
  ['https://json-schema.org/draft/2020-12/schema', { prefixItems: [{ type: 'integer' }] }],
])('validates with %s', async ([$schema, keywords]) => {
  const server = await registryForTest()
  server.add('tuples', { $schema, 'connect.index': 0, ...keywords }, { schemaType: 'JSON' })
  const codec = schemaRegistry({ url: server.url }).json()
  expect(await decoded(codec, framed(1, '[1]'))).toEqual([1])
  expect(() => codec.decode(framed(1, '["x"]'))).toThrow('must be integer')
})

describe('authentication', () => {
  test('basic, from the options or the URL, and never shown', async () => {
    const server = await withOneSchema({ authorization: `Basic ${Buffer.from('me:p@ss:é').toString('base64')}` })
    const withLogin = (password) => server.url.replace('//', `//me:${encodeURIComponent(password)}@`)
    expect(await read({ url: server.url, auth: { username: 'me', password: 'p@ss:é' } })).toBe(1)
    expect(await read({ url: withLogin('p@ss:é') })).toBe(1)
    const refused = { code: 'AUTHENTICATION_FAILED', message: expect.not.stringContaining('hunter2') }
    await expect(read({ url: withLogin('hunter2') })).rejects.toMatchObject(refused)
  })

  test('a bearer token is asked for anew, and goes with the other headers', async () => {
    const server = await withOneSchema({ authorization: 'Bearer 2' })
    let tokens = 0
    const codec = schemaRegistry({ url: server.url, auth: { token: async () => `${++tokens}` } }).avro()
    await expect(decoded(codec, ONE)).rejects.toMatchObject({ code: 'AUTHENTICATION_FAILED' })
    expect(await decoded(codec, ONE)).toBe(1)
    server.fault = (request, response) => response.writeHead(403).end(request.headers['target-sr-cluster'])
    await expect(read({ url: server.url, headers: { 'target-sr-cluster': 'lsrc-1' } })).rejects.toThrow('lsrc-1')
  })

  const haveOpenssl = prerequisite(commandWorks('openssl', 'version'), "the registry's TLS test", 'install OpenSSL.')
  test.skipIf(!haveOpenssl)('TLS checks the server, and presents a client certificate', async () => {
    const cwd = tempFolder()
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test'
    execFileSync('openssl', [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], { cwd, stdio: 'ignore' })
    const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(cwd, name)))
    const { url } = await withOneSchema({ tls: { key, cert, ca: cert, requestCert: true } })
    expect(await read({ url, tls: { ca: cert, key, cert } })).toBe(1)
    await expect(read({ url, tls: { key, cert } })).rejects.toThrow(/self.signed/)
    await expect(read({ url, tls: { ca: cert } })).rejects.toMatchObject({ code: 'CONNECTION_FAILED' })
  })

  test.for([
    { url: 'me:hunter2@registry' },
    { url: [] },
    { url: 'http://127.0.0.1', auth: { user: 'me', password: 'hunter2' } },
    { url: 'http://127.0.0.1', headers: { a: 'hunter2\r\nb: c' } },
    { url: 'http://127.0.0.1', tls: { passphrase: 'hunter2' } },
  ])('wrong options are refused without showing secrets: %#', (options) => {
    const refused = { code: 'INVALID_DEFINITION', message: expect.not.stringContaining('hunter2') }
    expect(() => schemaRegistry(options)).toThrow(expect.objectContaining(refused))
  })
})
