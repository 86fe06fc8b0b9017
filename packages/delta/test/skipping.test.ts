import fc from 'fast-check'
import { expect, test } from 'vitest'
import { idsOf, range, tableWith } from './support.ts'

const LITERALS = {
  i: ['0', '1', '2', '1.5', '1e0', '9999999999'],
  p: ['0', '1', '2', '0.5'],
  d: ['0', '0.1', '0.15', "'2'", '1e-1'],
  x: ['0', '1', "cast('NaN' as double)", "cast('Infinity' as double)"],
  's.t': ["''", "'a'", `'${'a'.repeat(70)}'`, "'b'"],
  ts: ["'2024-01-01'", "'2024-01-01 00:00:00.0004'", "date '2024-01-02'"],
}
const orNull = (...values) => fc.constantFrom(null, ...values)
const row = fc.record({
  i: orNull(0, 1, 2),
  p: orNull(0, 1),
  d: orNull('0', '0.1', '2'),
  x: orNull(-0, 1, Number.NaN, Number.POSITIVE_INFINITY),
  s: orNull({ t: null }, { t: '' }, { t: 'a' }, { t: 'a'.repeat(70) }),
  ts: orNull('2024-01-01T00:00:00Z', '2024-01-01T00:00:00.0005Z', '2024-01-02T00:00:00Z'),
})
const leaf = fc.constantFrom(...Object.keys(LITERALS)).chain((column) => {
  const value = fc.constantFrom('null', ...LITERALS[column])
  const operator = fc.constantFrom('=', '<>', '<', '<=', '>', '>=', '<=>')
  return fc
    .tuple(value, value, operator)
    .chain(([a, b, is]) =>
      fc.constantFrom(
        `${column} ${is} ${a}`,
        `${a} ${is} ${column}`,
        `${column} in (${a}, ${b})`,
        `${column} between ${a} and ${b}`,
        `${column} is null`,
      ),
    )
})

function conditions(depth: number) {
  if (depth === 0) return leaf
  const inner = conditions(depth - 1)
  return fc.oneof(
    leaf,
    inner.map((each) => `not (${each})`),
    fc.tuple(inner, fc.constantFrom('and', 'or'), inner).map(([a, operator, b]) => `(${a}) ${operator} (${b})`),
  )
}

test.each(['false', 'true'])(
  'skipping changes no result of nested conditions (deletion vectors: %s)',
  async (marks) => {
    const seed = Number(process.env.MILLRACE_SEED ?? 20260101)
    const rows = fc.sample(row, { seed, numRuns: 27 }).map((each, id) => ({ ...each, id }))
    const table = await tableWith(
      {
        schema: {
          id: 'int',
          i: 'int',
          p: 'int',
          d: 'decimal(5,1)',
          x: 'double',
          s: 'struct<t: string>',
          ts: 'timestamp',
        },
        partitionBy: ['p'],
        properties: { 'delta.enableDeletionVectors': marks },
      },
      ...range(0, 9).map((batch) => rows.slice(batch * 3, batch * 3 + 3)),
    )
    await table.delete({ where: 'id % 4 = 0' })
    let skipped = 0
    const { files } = await table.describe()
    for (const where of fc.sample(conditions(3), { seed, numRuns: 150 })) {
      const onProgress = ({ done, total }) => {
        if (done === 0) skipped += files - total
      }
      // Skipping does not look into IF, and `id` keeps it from being judged by the partition.
      const everyFile = await table.toArray({ where: `if(id >= 0, ${where}, false)` })
      expect(idsOf(await table.toArray({ where, onProgress })), where).toEqual(idsOf(everyFile))
    }
    expect(skipped).toBeGreaterThan(files * 30)
  },
)
