import { expect, test } from 'vitest'
import { SQL_ROW, SQL_SCHEMA, TRUE_CONDITIONS } from '../../../test/delta/sql-cases.ts'
import { failure, tableWith } from './support.ts'

test('conditions mean what they do in Spark', async () => {
  const table = await tableWith({ schema: SQL_SCHEMA }, [SQL_ROW])
  for (const where of TRUE_CONDITIONS) {
    expect(await table.toArray({ where }), where).toHaveLength(1)
    expect(await table.toArray({ where: `not (${where})` }), where).toHaveLength(0)
  }
})

test('parameters stay values', async () => {
  const table = await tableWith({ schema: SQL_SCHEMA }, [SQL_ROW])
  expect(await table.toArray({ where: 's = :s', params: { s: "x' or true or '" } })).toEqual([])
  const params = { big: SQL_ROW.big, d: 12.5, at: new Date('2024-01-01'), none: null }
  expect(
    await table.toArray({ where: 'big = :big and d = :d and ts > :at and nothing <=> :none', params }),
  ).toHaveLength(1)
})

test.each([
  ['i =', 'expected a value or a column at position 4'],
  ["s = 'open", 'unclosed quote at position 5'],
  ['i = 1 1', 'unexpected "1"'],
  ['nope = 1', 'no column "nope"'],
  ['s = 1', 'string and integer do not go together'],
  ["day = 'soon'", "'soon' is no date"],
  ["cast('1.5' as int) = 1", "'1.5' is no integer"],
  ["cast('0x10' as double) = 16", "'0x10' is no double"],
  ['i + 1', 'expected a condition'],
  ['constructor(i)', 'function constructor is not supported'],
  ['i = :missing', ':missing'],
  ['i / (i - 7) > 1', 'division by zero'],
  ['i * 2147483647 > 0', 'does not fit in integer'],
  ['('.repeat(5000), 'nested more than 100 deep'],
  [`i${' + 1'.repeat(5000)} > 0`, 'more than 200 operators'],
])('a bad condition says why: %#', async (where, reason) => {
  const table = await tableWith({ schema: SQL_SCHEMA }, [SQL_ROW])
  await expect(table.toArray({ where })).rejects.toMatchObject(failure('INVALID_EXPRESSION', reason))
})
