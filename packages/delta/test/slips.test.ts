// Calls that are a little wrong, and would lose rows if they were taken at their word.
import { DeltaTable } from 'millrace/delta'
import { expect, test } from 'vitest'
import { tempFolder } from '../../../test/support/temp.ts'
import { failure, tableWith } from './support.ts'

const schema = { id: 'long', name: 'string' }
const rows = [{ id: 9007199254740992n, name: 'a' }]

test.each([
  ['"txn"', (table) => table.append(rows, { txn: null })],
  ['"txn"', (table) => table.delete({ where: 'true', txn: false })],
  ['"force"', (table) => table.vacuum({ retentionHours: 0, force: 'false' })],
  ['"evolveSchema"', (table) => table.append([{ typo: 1 }], { evolveSchema: 'false' })],
  ['"name"', () => DeltaTable.create(tempFolder(), { schema, name: 7 })],
  ['async', (table) => table.merge(rows, { key: ['id'], deleteWhen: async () => false })],
])('an option of the wrong kind is refused: %s', async (text, call) => {
  const table = await tableWith({ schema }, rows)
  await expect(call(table)).rejects.toMatchObject(failure('INVALID_ARGUMENT', text))
  expect(await table.toArray()).toEqual(rows)
})
