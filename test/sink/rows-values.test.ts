import { codec } from 'millrace'
import { ExactNumber } from 'millrace/sink'
import { describe, expect, it } from 'vitest'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { asText, lenientRig, ONE, stoppedAt } from './rows-support.ts'
import { columnsOf, newStream, newTable, rig } from './support.ts'

const DIGITS_38 = '12345678901234567890123456789012345678'
const FRACTION = '12345678901234567890.123456789012345678'

describe.skipIf(!haveDeltaRs())('a number with more digits than a double', () => {
  it('is exact in long and decimal columns, and in a key', async () => {
    const source = newTable(undefined, { ...ONE, key: codec.json() })
    const { run, expectRows } = rig(source, {
      schema: { id: 'long', ns: 'array<long>', big: 'decimal(38,2)', x: 'double' },
    })
    const big = '123456789012345678901234567890123456.78'
    const value = `{"ns":[-9223372036854775808,9007199254740992],"big":${big},"x":123456789012345670000}`
    await run(
      [
        ['{"id":9007199254740992}', '{}'],
        ['{"id":9007199254740993}', value],
      ],
      asText(source),
    )
    await run()
    await expectRows([
      { id: 9007199254740992n, ns: null, big: null, x: null },
      { id: 9007199254740993n, ns: [-(2n ** 63n), 2n ** 53n], big, x: 123456789012345670000 },
    ])
  })

  it('stops the sink rather than be rounded into a double', async () => {
    const { source, run, failure } = rig(newStream())
    await run([['first', { id: 1 }]])
    await run([['a', '{"id":9007199254740993}']], asText(source))
    expect(await failure()).toMatchObject(stoppedAt('a', /"id" \(double\).*digits would be lost/))
  })

  it.each([
    ['as it is', undefined],
    ['through a transform', ({ value }) => ({ ...value })],
  ])('is found by an equality filter in another reader, %s', async (_, transform) => {
    const schema = { id: 'long', whole: 'decimal(38,0)', part: 'array<decimal(38,18)>', x: 'double' }
    const { source, location, run } = rig(newStream(), { schema, transform })
    const exact = `{"id":9007199254740993,"whole":${DIGITS_38},"part":[${FRACTION},9.007199254740993e15],"x":0.10000000000000001}`
    const near = `{"id":9.007199254740992E+15,"whole":1E+30}`
    await run(
      [
        ['exact', exact],
        ['near', near],
      ],
      asText(source),
    )
    await run()
    const part = [FRACTION, '9007199254740993.000000000000000000']
    const row = { key: 'exact', id: 9007199254740993n, whole: DIGITS_38, part, x: 0.1 }
    expect(await readWithDeltaRs(location, { where: 'id = 9007199254740993' })).toEqual([row])
    expect(await readWithDeltaRs(location, { where: `whole = cast('${DIGITS_38}' as decimal(38,0))` })).toEqual([row])
    expect(await readWithDeltaRs(location, { where: 'id = 9007199254740992' })).toMatchObject([
      { whole: `1${'0'.repeat(30)}` },
    ])
  })

  it('reaches a transform as a bigint or an ExactNumber, and any other as a number', async () => {
    let seen: unknown
    const transform = ({ value }) => {
      seen = value
      return { next: value.id + 1n, text: `${value.part}`, half: value.part / 2, made: new ExactNumber(DIGITS_38) }
    }
    const schema = { next: 'long', text: 'string', half: 'double', made: 'decimal(38,0)' }
    const { source, run, expectRows } = rig(newStream(), { schema, transform })
    const json = `{"id":9007199254740992,"part":${FRACTION},"rest":[9007199254740991,0.30000000000000004,1.50000000000000000]}`
    await run([['a', json]], asText(source))
    await run()
    expect(seen).toStrictEqual({ id: 2n ** 53n, part: new ExactNumber(FRACTION), rest: [2 ** 53 - 1, 0.1 + 0.2, 1.5] })
    await expectRows([
      { key: 'a', next: 9007199254740993n, text: FRACTION, half: Number(FRACTION) / 2, made: DIGITS_38 },
    ])
  })

  it.each(['1.00000000000000000001', '4503599627370497.5'])('is not taken for a whole number: %s', async (text) => {
    const { source, run, failure } = rig(newStream(), { schema: { n: 'long' } })
    await run([['a', `{"n":${text}}`]], asText(source))
    expect(await failure()).toMatchObject(stoppedAt('a', /expected a whole number/))
  })

  it('is refused once structuredClone has rounded it', async () => {
    const transform = ({ value }) => structuredClone(value)
    const { source, run, failure } = rig(newStream(), { schema: { n: 'decimal(38,18)' }, transform })
    await run([['a', '{"n":1.000000000000000001}']], asText(source))
    expect(await failure()).toMatchObject(stoppedAt('a', /structuredClone/))
  })

  it.each([undefined, { n: 'decimal(38,18)' }])(
    "may be a decimal library's object, with the schema %j",
    async (schema) => {
      class Big {
        digits = [...FRACTION]
        toJSON() {
          return this.digits.join('')
        }
      }
      const { run, expectRows } = rig(newStream(), { schema, transform: () => ({ n: new Big() }) })
      await run([['a', {}]])
      await expectRows([{ key: 'a', n: FRACTION }])
    },
  )

  it('is refused once arithmetic has rounded it', async () => {
    const transform = ({ value }) => ({ n: value.n * 1 })
    const { source, run, failure } = rig(newStream(), { schema: { n: 'decimal(38,18)' }, transform })
    await run([['a', `{"n":${FRACTION}}`]], asText(source))
    expect(await failure()).toMatchObject(stoppedAt('a', /may have lost digits/))
  })

  it('is inferred as a decimal, which fractions can follow', async () => {
    const { source, location, run, expectRows } = rig(newStream())
    await run(
      [['a', `{"id":9007199254740993,"whole":${DIGITS_38},"part":${FRACTION},"x":0.10000000000000001}`]],
      asText(source),
    )
    await run()
    await run([['b', { id: 1.5, whole: 1, part: 2, x: 1e300 }]])
    expect(columnsOf(location)).toMatchObject({ id: 'decimal(38,18)', whole: 'decimal(38,0)', x: 'double' })
    await expectRows([
      { key: 'a', id: '9007199254740993.000000000000000000', whole: DIGITS_38, part: FRACTION, x: 0.1 },
      { key: 'b', id: '1.500000000000000000', whole: '1', part: '2.000000000000000000', x: 1e300 },
    ])
  })

  it('is inferred as a long when a transform makes a bigint', async () => {
    const transform = ({ offset, value }) => ({ at: BigInt(offset), id: BigInt(value.id) })
    const { source, location, run, expectRows } = rig(newStream(undefined, ONE), { transform })
    await run(
      [
        ['a', '{"id":1}'],
        ['b', '{"id":"9007199254740993"}'],
      ],
      asText(source),
    )
    await run()
    expect(columnsOf(location)).toEqual({ key: 'string', at: 'long', id: 'long' })
    await expectRows([
      { key: 'a', at: 0, id: 1 },
      { key: 'b', at: 1, id: 9007199254740993n },
    ])
  })
})

describe.skipIf(!haveDeltaRs())('a timestamp', () => {
  const schema = { at: 'timestamp' }

  it('is taken with a space or T, Z or an offset, and 0 to 9 fractional digits', async () => {
    const clocks = [
      '10:00:00|Z',
      '12:00:00|+02:00',
      '04:30:00|-0530',
      '11:00:00|+01',
      '10:00:00| UTC',
      '12:00:00| +0200 CEST',
      '12:00:00|+02:00[Europe/Paris]',
      '10:00:00|Z[UTC]',
      '10:00:00| GMT',
      '13:00:00| +0300 +03',
    ]
    const rows = [' ', 'T'].flatMap((gap) =>
      clocks.flatMap((clock) =>
        Array.from({ length: 10 }, (_, count) => {
          const digits = '123456789'.slice(0, count)
          const key = `2024-05-01${gap}${clock.replace('|', digits && `.${digits}`)}`
          return { key, at: `2024-05-01T10:00:00.${digits.padEnd(6, '0').slice(0, 6)}Z` }
        }),
      ),
    )
    const { run, expectRows } = rig(newStream(), { schema })
    await run(rows.map(({ key }) => [key, { at: key }]))
    await expectRows(rows)
  })

  it.each([
    ['as it is', undefined],
    ['through a transform', ({ value }) => value],
  ])('that is ambiguous is refused with the reason, %s', async (_, transform) => {
    const reasons = {
      '"2024-05-01 10:00:00"': /without a zone it is ambiguous/,
      '"2024-05-01"': /without a zone it is ambiguous/,
      '"2024-05-01 10:00:00 CST"': /a zone's name can stand for several offsets/,
      '"01/05/2024 10:00:00Z"': /the day or the month may come first/,
      '"1714557600"': /does not say its unit/,
      1714557600000: /does not say its unit/,
      '-631152000123456789': /does not say its unit/,
      '1714557600123456789': /does not say its unit/,
      '"2024-02-30T10:00:00Z"': /no such date/,
      '"2024-05-01T10:00:00.1234567890Z"': /more than 9 fractional digits/,
    }
    const { source, run, take, expectRows } = lenientRig({ schema, transform })
    await run(
      Object.keys(reasons).map((json) => [json, `{"at":${json}}`]),
      asText(source),
    )
    const letters = await take()
    for (const [json, reason] of Object.entries(reasons)) expect(letters[json]).toMatch(reason)
    await expectRows([])
  })
})
