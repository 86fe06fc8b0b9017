import { codec } from 'millrace'
import { expect, test } from 'vitest'
import { z } from 'zod'

const hex = (text) => Buffer.from(text, 'hex')

test.each([
  ['string', 'é😀\uFFFD', Buffer.from('é😀\uFFFD')],
  ['string', '', Buffer.alloc(0)],
  ['bytes', hex('00ff'), hex('00ff')],
  ['int64', -(2n ** 63n), Buffer.from('-9223372036854775808')],
  ['int64', 9007199254740993n, Buffer.from('9007199254740993')],
  ['long', -2n, hex('fffffffffffffffe')],
  ['long', 2n ** 63n - 1n, hex('7fffffffffffffff')],
])('codec.%s writes and reads %s', (name, value, bytes) => {
  expect(codec[name].encode(value)).toEqual(bytes)
  expect(codec[name].decode(bytes)).toEqual(value)
})

test.each([
  ['string', 5, 'expected a string, got 5'],
  ['string', '\ud800', 'lone surrogate'],
  ['bytes', 'text', 'expected a Buffer'],
  ['int64', 1, 'expected a bigint such as 1n'],
  ['long', 2n ** 63n, 'does not fit in 64 bits'],
])('codec.%s refuses to write %s', (name, value, message) => {
  expect(() => codec[name].encode(value)).toThrow(message)
})

test.each([
  ['string', hex('c328'), 'not valid UTF-8'],
  ['int64', Buffer.from(''), 'not a whole decimal number'],
  ['int64', Buffer.from('0x10'), 'not a whole decimal number'],
  ['int64', Buffer.from('9223372036854775808'), 'does not fit'],
  ['long', hex('01'), 'a long has 8 bytes, not 1'],
])('codec.%s refuses to read %s', (name, bytes, message) => {
  expect(() => codec[name].decode(bytes)).toThrow(message)
})

test('codec.json refuses what JSON would silently change', () => {
  const { encode } = codec.json()
  expect(() => encode({ rows: [{ sum: 1 / 0 }] })).toThrow('Infinity at value.rows.0.sum')
  expect(() => encode({ seen: new Set([1]) })).toThrow('at value.seen')
  for (const lost of [new Error('x'), /x/, new Date(Number.NaN)])
    expect(() => encode({ lost })).toThrow('at value.lost')
  expect(() => encode(() => {})).toThrow('JSON cannot hold')
  expect(encode({ none: null, empty: {}, text: 'null' }).toString()).toBe('{"none":null,"empty":{},"text":"null"}')
})

test('codec.json refuses to write what its validator would change on every read', () => {
  const cents = codec.json(z.object({ n: z.number().transform((n) => n * 100) }))
  expect(cents.decode(Buffer.from('{"n":1}'))).toEqual({ n: 100 })
  expect(() => cents.encode({ n: 100 })).toThrow('changes the value each time it is read')
  expect(codec.json(z.string().trim()).encode(' a').toString()).toBe('" a"')
})

test('codec.json checks both directions with a Standard Schema, and names the field', () => {
  const account = codec.json(z.object({ owner: z.object({ id: z.number() }), balance: z.number().default(0) }))
  expect(account.decode(Buffer.from('{"owner":{"id":1}}'))).toEqual({ owner: { id: 1 }, balance: 0 })
  expect(() => account.decode(Buffer.from('{"owner":{"id":"1"}}'))).toThrow(/^value\.owner\.id: /)
  expect(() => account.encode({ owner: {} })).toThrow(/^value\.owner\.id: /)
  expect(() => codec.json(z.string().refine(async () => true)).encode('x')).toThrow('asynchronous')
  expect(() => codec.json({ type: 'object' })).toThrow('takes a Standard Schema validator')
})
