import { avro } from 'millrace/avro'
import { expect, test } from 'vitest'
import { askForRandomCases, haveJudge } from './judge.ts'

/** The form of `plain` in random-cases.py. */
function plain(value) {
  if (Buffer.isBuffer(value)) return `0x${value.toString('hex')}`
  if (Array.isArray(value)) return value.map(plain)
  if (typeof value === 'bigint' && BigInt(Number(value)) !== value) return String(value)
  if (typeof value === 'bigint' || typeof value === 'number') {
    const bytes = Buffer.alloc(8)
    bytes.writeDoubleBE(Number(value))
    return bytes.toString('hex')
  }
  if (typeof value !== 'object' || value === null) return value
  const names = Object.keys(value).sort()
  return names.map((name) => [name, plain(value[name])])
}

test.skipIf(!haveJudge())('random values of random schemas are read, resolved and written as by fastavro', async () => {
  const cases = await askForRandomCases({ seed: 1, count: 300 })
  expect(cases).toHaveLength(300)
  for (const { writer, reader, data, written, resolved } of cases) {
    const bytes = Buffer.from(data, 'hex')
    const what = `${writer} as ${reader}: ${data}`
    expect(plain(avro.plain(writer, { unions: 'bare' }).decode(bytes)), what).toEqual(written)
    expect(plain(avro.plain(reader, { writer, unions: 'bare' }).decode(bytes)), what).toEqual(resolved)
    const codec = avro.plain(writer)
    expect(codec.encode(codec.decode(bytes)).toString('hex'), what).toBe(data)
    if (bytes.length > 0) expect(() => codec.decode(bytes.subarray(0, -1)), what).toThrow('the data ends early')
  }
})
