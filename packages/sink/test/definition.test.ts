import { codec, stream } from 'millrace'
import { deltaSink } from 'millrace/sink'
import { expect, it } from 'vitest'

const clicks = stream('clicks', codec.json())
const nameFor = (location) => deltaSink(clicks, { location }).name

it('names a sink by its topic and location, wherever the folder is', () => {
  const folders = ['lake/web', '/srv/data/web/', 'file:///mnt/web']
  expect(folders.map(nameFor)).toEqual(folders.map(() => 'delta-clicks-web'))
  expect(nameFor('s3://lake/raw/web/')).toBe('delta-clicks-lake.raw.web')
  const awkward = ['a b', 'a+b', `${'x'.repeat(250)}1`, `${'x'.repeat(250)}2`].map(nameFor)
  expect(new Set(awkward).size).toBe(4)
  for (const name of awkward) expect(name).toMatch(/^[\w.-]{1,200}$/)
})

it.each([
  [{}, { location: 'x' }, /takes a stream or a table/],
  [clicks, undefined, /options must be an object/],
  [clicks, {}, /give a location/],
  [clicks, { location: 'x', mode: 'upsert' }, /mode must be one of "append", "mirror"/],
  [clicks, { location: 'x', flushRow: 5 }, /no option "flushRow"/],
  [clicks, { location: 'x', flushRows: 0 }, /flushRows must be a whole number/],
  [clicks, { location: 'x', name: '../up' }, /cannot name a sink/],
  [clicks, { location: 'x', schema: { n: 'number' } }, /Column "n".*unknown type/],
  [clicks, { location: 'x', schema: { n: 'long' }, partitionBy: ['day'] }, /Cannot partition by "day"/],
])('refuses a definition that cannot work: %#', (source, options, text) => {
  expect(() => deltaSink(source, options)).toThrow(
    expect.objectContaining({ code: 'INVALID_DEFINITION', message: expect.stringMatching(text) }),
  )
})
