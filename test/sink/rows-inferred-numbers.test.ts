import { codec } from 'millrace'
import { parseExactJson } from 'millrace/sink'
import { describe, expect, it } from 'vitest'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { asText, lenientRig, ONE, stoppedAt } from './rows-support.ts'
import { columnsOf, commitsOf, newStream, newTable, rig } from './support.ts'

const THIRD = '33.33333333333333333333333333'
/** Only 16 digits, and yet the nearest double is a cent off. */
const CENTS = '90071992547409.93'

/** Each JSON text is written by an app of its own, in a commit of its own, under the keys 0, 1 and so on. */
async function oneByOne({ source, run }, texts) {
  for (const [index, json] of texts.entries()) {
    await run([[String(index), json]], asText(source))
    await run()
  }
}

async function byKey(location) {
  const rows = await readWithDeltaRs(location)
  return rows.sort((a, b) => a.key.localeCompare(b.key)).map(({ key, ...rest }) => rest)
}

describe.skipIf(!haveDeltaRs())('an inferred column of numbers', () => {
  it.each(['append', 'mirror'])('keeps the digits of later fractions that it must round, in %s mode', async (mode) => {
    const setup = rig(newStream(), { mode })
    await oneByOne(setup, [
      '{"n":1,"order":{"prices":[1]}}',
      '{"n":0.10000000000000001}',
      `{"n":${CENTS},"order":{"prices":[2.5,${THIRD}]}}`,
    ])
    expect(await byKey(setup.location)).toEqual([
      { n: 1, order: { prices: [1] }, _unrounded: null },
      { n: 0.1, order: null, _unrounded: null },
      {
        n: Number(CENTS),
        order: { prices: [2.5, Number(THIRD)] },
        _unrounded: { n: CENTS, 'order.prices[1]': THIRD },
      },
    ])
    expect(setup.warnings).toMatchObject([{ column: '_unrounded' }])
    const protocols = commitsOf(setup.location).flatMap((actions) => actions.flatMap((each) => each.protocol ?? []))
    expect(protocols).toMatchObject([{ minReaderVersion: 1 }])
  })

  it('is a decimal for a first number that a double would change, however short', async () => {
    const setup = rig(newStream())
    await oneByOne(setup, [`{"n":${CENTS}}`])
    expect(await byKey(setup.location)).toEqual([{ n: `${CENTS}0000000000000000` }])
  })

  it.each([
    ['as it is', codec.json(), undefined],
    ['through a transform', codec.json(), ({ value }) => ({ ...value })],
    ['from a codec of its own', { encode: Buffer.from, decode: (bytes) => parseExactJson(`${bytes}`) }, undefined],
  ])('takes any fraction after a large whole number, %s', async (_, value, transform) => {
    const setup = rig(newStream(value), { transform })
    await oneByOne(setup, ['{"n":9007199254740993}', '{"n":1.5}', '{"n":0.0012345678901234567}'])
    expect(await byKey(setup.location)).toEqual([
      { n: '9007199254740993.000000000000000000', _unrounded: null },
      { n: '1.500000000000000000', _unrounded: null },
      { n: '0.001234567890123457', _unrounded: { n: '0.0012345678901234567' } },
    ])
  })

  it('leaves room for whole numbers after a very long fraction, and dead-letters neither', async () => {
    const long = `0.${'3'.repeat(37)}`
    const { source, location, run, take } = lenientRig()
    await run([['a', `{"n":${long}}`]], asText(source))
    expect(await take()).toEqual({})
    expect(await take([['b', { n: 1e9 }]])).toEqual({})
    expect(await byKey(location)).toEqual([
      { n: `0.${'3'.repeat(28)}`, _unrounded: { n: long } },
      { n: `1000000000.${'0'.repeat(28)}`, _unrounded: null },
    ])
  })

  it('passes the digits on to a last-by table', async () => {
    const location = tempFolder()
    const setup = rig(newStream(undefined, ONE), { lastBy: { latest: { location, key: 'id', orderBy: 'n' } } })
    await oneByOne(setup, ['{"id":"a","n":1}', `{"id":"a","n":${THIRD}}`])
    expect(await byKey(location)).toEqual([{ id: 'a', n: Number(THIRD), _unrounded: { n: THIRD } }])
  })

  it('is a long for a large id in the key, though the value has it too', async () => {
    const { source, run, expectRows } = rig(newTable(undefined, { key: codec.json() }))
    await run([['{"id":9007199254740993}', '{"id":9007199254740993}']], asText(source))
    await run()
    await expectRows([{ id: 9007199254740993n }])
  })

  it("does not round a mirror's key", async () => {
    const { source, run, failure } = rig(newTable(undefined, { key: codec.json() }))
    await run([[{ id: 1 }, {}]])
    await run([[`{"id":${THIRD}}`, '{}']], asText(source))
    expect((await failure()).message).toMatch(/key's column would round/)
  })

  it("does not round a last-by table's key", async () => {
    const setup = rig(newStream(), { lastBy: { latest: { location: tempFolder(), key: 'id', orderBy: 'n' } } })
    await oneByOne(setup, ['{"id":1,"n":1}'])
    await setup.run([['1', `{"id":${THIRD},"n":1}`]], asText(setup.source))
    expect(await setup.failure()).toMatchObject(stoppedAt('1', /key's column would round/))
  })

  it('stops rather than round where no column may be added, until it is told to round', async () => {
    const setup = rig(newStream(), { schemaMode: 'validate', unknownFields: 'ignore' })
    await oneByOne(setup, ['{"n":1}'])
    await setup.run([['1', `{"n":${THIRD}}`]], asText(setup.source))
    expect(await setup.failure()).toMatchObject(stoppedAt('1', /would round 33\.3+ in "n".*"_unrounded"/))
    await setup.run([], { sink: { ignoreColumns: ['_unrounded'] } })
    expect(await byKey(setup.location)).toEqual([{ n: 1 }, { n: Number(THIRD) }])
  })

  it('is the only kind that rounds a decimal, or keeps what it rounds', async () => {
    const schema = { exact: 'decimal(38,18)', near: 'double', whole: 'long' }
    const { source, location, run, take } = lenientRig({ schema, schemaMode: 'evolve' })
    await run(
      Object.keys(schema).map((name) => [name, `{"${name}":${THIRD}}`]),
      asText(source),
    )
    expect(Object.keys(await take())).toEqual(['exact', 'whole'])
    expect(columnsOf(location)).toEqual({ key: 'string', ...schema })
  })
})
