import { fileURLToPath } from 'node:url'
import { parseExactJson } from 'millrace/sink'
import { describe, expect, it } from 'vitest'
import { coercer } from '../../packages/app/src/cli/ingest/coercions.ts'
import { jsonText } from '../../packages/app/src/cli/ingest/transforms/json-values.ts'
import { parseJson } from '../../packages/app/src/cli/ingest/transforms/numbers.ts'
import { compileQuery } from '../../packages/app/src/cli/ingest/transforms/query.ts'
import {
  applyTransforms,
  parseTransforms,
  warnOfMistakenSources,
} from '../../packages/app/src/cli/ingest/transforms/transforms.ts'
import { declareSchema } from '../../packages/delta/src/internal.ts'
import { commandWorks, prerequisite } from '../support/prerequisite.ts'
import { pythonWith } from '../support/python.ts'
import { pythonJudge } from '../support/python-judge.ts'

const MESSAGE = parseExactJson(`{
  "big": 9007199254740993, "exact": -0.12345678901234567890123, "text": "a😀cd", "none": null, "zero": 0,
  "items": [{ "id": 9007199254740993, "s": "b" }, { "id": 9007199254740992, "s": "B" }, { "id": 10, "s": "a" }]
}`)
const ENVELOPE = { topic: 't', partition: 2, offset: 7, timestamp: 1500, timestampType: 'logAppend' }
const transformed = (json, transforms, envelope = ENVELOPE) =>
  jsonText(applyTransforms(parseTransforms('-t', transforms), parseExactJson(json), envelope))

describe('a query', () => {
  it.each([
    ['big', '9007199254740993'],
    ['none || exact', '-0.12345678901234567890123'],
    ['exact || zero', '-0.12345678901234567890123'],
    ['[exact.text, exact.*, constructor, missing.[a], missing.{a: a}]', '[null,null,null,null,null]'],
    ['{"__proto__": zero}', '{"__proto__":0}'],
    ['items[?id == `9007199254740993`].s', '["b"]'],
    ['items[?id < `9007199254740993` && id >= `10`].s', '["B","a"]'],
    ['[items[0].id > items[1].id, big <= big, big != big, text < big]', '[true,true,false,null]'],
    ['[\'`1`\', `"a\\`b"`, `{"a": [1]}`]', '["`1`","a`b",{"a":[1]}]'],
    ['sort(items[].id)', '[10,9007199254740992,9007199254740993]'],
    ['sort_by(items, &s)[].s', '["B","a","b"]'],
    ['[max(items[].id), min(items[].s), max(`[]`)]', '[9007199254740993,"B",null]'],
    ['[max_by(items, &s).s, min_by(items, &id).s]', '["b","a"]'],
    ['[sum(items[].id), sum(`[0.1, 0.2]`), sum([exact, `1`])]', '[18014398509481995,0.3,0.87654321098765432109877]'],
    ['[abs(exact), ceil(exact), floor(exact), ceil(big)]', '[0.12345678901234567890123,0,-1,9007199254740993]'],
    ['[avg(`[1, 2]`), avg(`[]`), floor(`1.5`)]', '[1.5,null,1]'],
    ["[to_number('9007199254740993'), to_number(''), to_number('0x1')]", '[9007199254740993,null,null]'],
    ['[to_string([big]), type(exact), type(none), to_array(zero)]', '["[9007199254740993]","number","null",[0]]'],
    ["[contains(items[].id, big), contains(text, 'cd'), starts_with(text, 'a')]", '[true,true,true]'],
    ["[join('-', map(&s, items)), length(text), reverse(text), ends_with(text, 'a')]", '["b-B-a",4,"dc😀a",false]'],
    ['[not_null(none, zero), keys(merge({a: big}, {b: big})), values({a: zero})]', '[0,["a","b"],[0]]'],
    ['[substr(text, `1`, `2`), substr(text, `9`, `1`), substr(text, `-1`, `1`)]', '["😀c","","a"]'],
    ['epoch_seconds_to_iso8601(`1626823098.9`)', '"2021-07-20T23:18:18Z"'],
    ['epoch_millis_to_iso8601(`1626823098120`)', '"2021-07-20T23:18:18.120Z"'],
    ['epoch_micros_to_iso8601(`-1`)', '"1969-12-31T23:59:59.999999Z"'],
    ['epoch_millis_to_micro(`253402300799999`)', '253402300799999000'],
  ])('%s gives %s', (source, json) => {
    expect(jsonText(compileQuery(source)(MESSAGE))).toBe(json)
  })

  it.each([
    ['substr(big, `0`, `1`)', 'substr(): expected a string'],
    ['sort([text, big])', 'sort(): expected a string'],
    ['epoch_seconds_to_iso8601(`1626823098120`)', 'Check its unit'],
  ])('%s fails for the message', (source, problem) => {
    const query = compileQuery(source)
    expect(() => query(MESSAGE)).toThrow(problem)
  })
})

const havePython = prerequisite(
  commandWorks(process.env.PYTHON ?? 'python3', '--version'),
  'the test that jmespath judges',
  'install Python 3 with venv.',
)
const python = () => pythonWith(['jmespath==1.1.0'])
const askJmespath = pythonJudge(() => [python(), fileURLToPath(new URL('jmespath-judge.py', import.meta.url))])

it.skipIf(!havePython)("random queries give what Python's jmespath gives, and fail where it does", async () => {
  const cases = await askJmespath({ seed: 1, count: 2000 })
  expect(cases).toHaveLength(2000)
  for (const { source, message, result } of cases) {
    const query = compileQuery(source)
    const run = () => jsonText(query(parseExactJson(message)))
    if (result === null) expect(run, `${source} on ${message}`).toThrow('(): expected')
    else expect(run(), `${source} on ${message}`).toBe(jsonText(parseExactJson(result)))
  }
})

describe('transforms', () => {
  it('read the original message, create parents, and set nothing for null', () => {
    const transforms = ['a: b', 'b: a', 'copy: m', 'm.y.z: a', 'c: missing', 'gone.x: missing', 's.x: a', 'h: {k: a}']
    expect(transformed('{"a":1,"b":2,"c":3,"m":{"x":1},"s":"text"}', transforms)).toBe(
      '{"a":2,"b":1,"c":3,"m":{"x":1,"y":{"z":1}},"s":{"x":1},"copy":{"x":1},"h":{"k":1}}',
    )
  })

  it("give Kafka's facts", () => {
    const all = ['topic', 'partition', 'offset', 'timestamp', 'timestamp_type'].map((name) => `${name}: kafka.${name}`)
    expect(transformed('{}', all)).toBe('{"topic":"t","partition":2,"offset":7,"timestamp":1500000,"timestamp_type":1}')
    expect(transformed('{}', all.slice(3), { ...ENVELOPE, timestamp: -1 })).toBe('{"timestamp_type":-1}')
  })

  it("take the names of Object's properties as any others", () => {
    const transforms = ['__proto__.polluted: a', 'constructor.prototype.polluted: a', 'b: __proto__.x']
    expect(transformed('{"a":1,"__proto__":{"x":2}}', transforms)).toBe(
      '{"a":1,"__proto__":{"x":2,"polluted":1},"constructor":{"prototype":{"polluted":1}},"b":2}',
    )
    expect({}.polluted).toBeUndefined()
  })

  it("warn of a source that only looks like one of Kafka's", () => {
    const warned = []
    const sources = ['kafka.key', 'to_string(kafka.offset)', 'kafka.offset', 'meta.kafka.key', '"kafka".key']
    const transforms = parseTransforms(
      '-t',
      sources.map((source, index) => `f${index}: ${source}`),
    )
    warnOfMistakenSources(transforms, { warn: (_, message) => warned.push(message.split("'")[1]) })
    expect(warned).toEqual(sources.slice(0, 2))
  })

  it('take one over several lines, or one on each', () => {
    expect(transformed('{"n":1}', ['a: {\nb: n\n}', 'c: n\n\nd: n\n'])).toBe('{"n":1,"a":{"b":1},"c":1,"d":1}')
  })

  it.each([
    ['date', 'not of the form'],
    ['a..b: c', 'not of the form'],
    ['a: b[', 'cannot be used'],
    ['a: user-id', 'double quotes'],
    ['a: upper(b)', 'no function upper()'],
    ['a: substr(b)', 'must be 3, not 1'],
  ])('refuse %s at the start', (text, problem) => {
    expect(() => parseTransforms('-t', [text])).toThrow(problem)
  })
})

it('refuses only the numbers that would become Infinity or 0', () => {
  for (const json of ['1e400', '[-0.1E-400 ]', '{"\\"":2e+309}']) expect(() => parseJson(json)).toThrow('no column')
  expect(parseJson('["\\" 1e400,", 0.0e999, 1e-300]')).toEqual(['" 1e400,', 0, 1e-300])
})

describe('coercions', () => {
  it.each([
    ['array<struct<s: string>>', [{ s: true }, { s: null }, null], [{ s: 'true' }, { s: null }, null]],
    ['map<string, array<string>>', { k: [1, { a: 2n ** 64n }] }, { k: ['1', '{"a":18446744073709551616}'] }],
    ['array<timestamp>', [5, 1.5, 'text'], [5n, 1.5, 'text']],
    ['array<double>', ['NaN', '-Infinity', '1.5', 'nan'], [Number.NaN, Number.NEGATIVE_INFINITY, 1.5, 'nan']],
    ['array<long>', ['9007199254740993', '1x'], [9007199254740993n, '1x']],
    ['date', 1, new Date('1970-01-02')],
  ])('reach into %s', (type, given, expected) => {
    const before = structuredClone(given)
    expect(coercer()({ v: given }, declareSchema({ v: type }))).toEqual({ v: expected })
    expect(given).toEqual(before)
  })

  it('do not take nanoseconds for microseconds', () => {
    const { v } = coercer()({ v: 1626823098000000000n }, declareSchema({ v: 'timestamp' }))
    expect(typeof v).not.toBe('bigint')
  })

  it("give back the numbers of Avro's times", () => {
    const v = ['1970-01-03', '1970-01-01T00:00:01.002Z', '1970-01-01T00:00:00.000003', '1970-01-01T00:00:00.000001004Z']
    v.push('00:01:00.005', '23:59:59.999999')
    expect(coercer({ fromAvro: true })({ v }, declareSchema({ v: 'array<long>' }))).toEqual({
      v: [2n, 1002n, 3n, 1004n, 60_005n, 86_399_999_999n],
    })
  })
})
