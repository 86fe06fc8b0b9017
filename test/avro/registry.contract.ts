import { randomUUID } from 'node:crypto'
import { avro, schemaRegistry } from 'millrace/avro'
import { describe, expect, test } from 'vitest'
import { askJudge, haveJudge } from './judge.ts'
import { decoded, framed, prepare, record } from './support.ts'

const money = record('com.acme.Money', { cents: 'long' })
const v1 = record('Order', { id: 'long' })
const v2 = record('Order', { id: 'long', note: { type: 'string', default: 'none' } })
const person = { title: 'Person', type: 'object', properties: { age: { type: 'integer' } }, required: ['age'] }

const wrongDefinition = (text) => ({ code: 'INVALID_DEFINITION', message: expect.stringContaining(text) })

/** What must hold on any registry. `freeze` makes a subject refuse incompatible versions. */
export function registryContract(url: () => string, freeze: (subject: string) => unknown) {
  // Each has an empty cache, as another process would.
  const fresh = () => schemaRegistry({ url: url() })
  const writing = async (codec, topic = randomUUID()) => {
    await prepare(codec, { topic, writes: true })
    return codec
  }

  test('messages of each version are read as written, or as the reader wants them', async () => {
    const topic = randomUUID()
    const old = (await writing(fresh().avro({ schema: v1 }), topic)).encode({ id: -(2n ** 63n) })
    const young = (await writing(fresh().avro({ schema: v2 }), topic)).encode({ id: 2n, note: 'hi' })
    expect(await decoded(fresh().avro(), old)).toEqual({ id: -(2n ** 63n) })
    expect(await decoded(fresh().avro({ schema: v2 }), old)).toEqual({ id: -(2n ** 63n), note: 'none' })
    expect(await decoded(fresh().avro({ schema: v1 }), young)).toEqual({ id: 2n })

    const latest = await writing(fresh().avro(), topic)
    expect(latest.encode({ id: 2n, note: 'hi' })).toEqual(young)
    const known = await writing(fresh().avro({ schema: v1, register: false }), topic)
    expect(known.encode({ id: -(2n ** 63n) })).toEqual(old)
  })

  test('Avro references are followed, through a shared one', async () => {
    const subjects = [randomUUID(), randomUUID()]
    const toMoney = { name: 'com.acme.Money', subject: subjects[0], version: 1 }
    const toLine = { name: 'com.acme.Line', subject: subjects[1], version: 1 }
    const line = record('com.acme.Line', { price: 'com.acme.Money' })
    await writing(fresh().avro({ schema: money, subject: subjects[0] }))
    await writing(fresh().avro({ schema: line, subject: subjects[1], references: [toMoney] }))
    const schema = record('Invoice', { line: 'com.acme.Line', total: 'com.acme.Money' })
    const value = { line: { price: { cents: 1n } }, total: { cents: 2n } }
    const bytes = (await writing(fresh().avro({ schema, references: [toLine, toMoney] }))).encode(value)

    const reader = fresh().avro()
    expect(await decoded(reader, bytes)).toEqual(value)
    expect(reader.describe(bytes).schema.fields[1].type).toEqual(money)
    expect(reader.describe(bytes)).toBe(reader.describe(bytes))
  })

  test('JSON Schema references are followed, and values are checked both ways', async () => {
    const subject = randomUUID()
    await writing(fresh().json({ schema: person, subject }))
    const schema = { type: 'object', properties: { owner: { $ref: 'person.json' } } }
    const writer = await writing(fresh().json({ schema, references: [{ name: 'person.json', subject, version: 1 }] }))
    const bytes = writer.encode({ owner: { age: 3 } })
    expect(await decoded(fresh().json(), bytes)).toEqual({ owner: { age: 3 } })

    expect(() => writer.encode({ owner: { age: 'x' } })).toThrow('value/owner/age must be integer')
    const invalid = framed(bytes.readInt32BE(1), '{"owner":{}}')
    await expect(decoded(fresh().json(), invalid)).rejects.toThrow("required property 'age'")
    expect(await decoded(fresh().json({ validate: false }), invalid)).toEqual({ owner: {} })
    await expect(decoded(fresh().avro(), bytes)).rejects.toThrow('is of type JSON')
  })

  test('an unknown id is a bad message, not an outage', async () => {
    const codec = fresh().avro()
    expect(await prepare(codec, { needs: ['999999'] })).toEqual({ missing: ['999999'] })
    expect(() => codec.decode(framed(999_999, [2]))).toThrow('its schema, id 999999, was not found')
  })

  test('a schema that the subject lacks or refuses is a wrong definition', async () => {
    const topic = randomUUID()
    const unregistered = () => writing(fresh().avro({ schema: v2, register: false }), topic)
    await expect(writing(fresh().avro(), topic)).rejects.toMatchObject(wrongDefinition('Register one'))
    await expect(unregistered()).rejects.toMatchObject(wrongDefinition('set register: true'))
    await writing(fresh().avro({ schema: v1 }), topic)
    await expect(unregistered()).rejects.toMatchObject(wrongDefinition('set register: true'))

    await freeze(`${topic}-value`)
    const breaking = fresh().avro({ schema: record('Order', { id: 'string' }) })
    await expect(writing(breaking, topic)).rejects.toMatchObject(wrongDefinition('HTTP 409'))
    const dangling = fresh().avro({ schema: v1, references: [{ name: 'A', subject: `${topic}-value`, version: 9 }] })
    await expect(writing(dangling)).rejects.toMatchObject(wrongDefinition('refers to version 9'))
  })

  describe.skipIf(!haveJudge())("judged by Confluent's Python client", () => {
    test.for([
      ['avro', v2, { id: 2n ** 63n - 1n, note: 'é' }, "{'id': 2**63-1, 'note': 'é'}"],
      ['avro', '"string"', 'key', "'key'"],
      ['avro', '"bytes"', Buffer.from('raw'), "b'raw'"],
      ['json', person, { age: 3 }, "{'age': 3}"],
    ])('each reads what the other wrote: %s %j', async ([kind, schema, value, python]) => {
      const request = { op: 'confluent', url: url(), topic: randomUUID(), kind, value: python }
      const theirs = await askJudge({ ...request, schema: typeof schema === 'string' ? JSON.parse(schema) : schema })
      expect(await decoded(fresh()[kind](), Buffer.from(theirs, 'hex'))).toEqual(value)
      const ours = (await writing(fresh()[kind]({ schema }))).encode(value)
      expect(await askJudge({ ...request, data: ours.toString('hex') })).toBe(true)
    })
  })

  test('a key has the same text under each schema id', async () => {
    const [a, b] = [record('Key', { id: 'int', region: 'string' }), record('Key', { region: 'string', id: 'long' })]
    const reader = fresh().avro()
    for (const schema of [a, b]) {
      const bytes = (await writing(fresh().avro({ schema }))).encode({ id: 7, region: 'eu' })
      expect(bytes.subarray(5)).toEqual(avro.plain(schema).encode({ id: 7, region: 'eu' }))
      expect(reader.keyText.format(await decoded(reader, bytes))).toBe('{"id":7,"region":"eu"}')
    }
    expect(reader.keyText.parse('{"id":7,"region":"eu"}')).toEqual({ id: 7n, region: 'eu' })
  })
}
