// Tables that other writers left in a state that ours would not.
import { readFileSync, writeFileSync } from 'node:fs'
import { DeltaTable } from 'millrace/delta'
import { expect, test } from 'vitest'
import { dataFiles, failure, logFile, tableWith } from './support.ts'

function editCommit({ location }, version: number, edit: (text: string) => string) {
  writeFileSync(logFile(location, version), edit(readFileSync(logFile(location, version), 'utf8')))
  return DeltaTable.open(location)
}

test.each([
  ['int', [1, null, 3]],
  ['struct<a: int>', [{ a: 1 }, null, { a: 3 }]],
  ['array<int>', [[1], null, [3]]],
])('null in a NOT NULL %s is never rewritten into a damaged file', async (type, values) => {
  const rows = values.map((value, id) => ({ id, value }))
  const lax = await tableWith({ schema: { id: 'int', value: type } }, rows.slice(0, 2), rows.slice(2))
  const table = await editCommit(lax, 0, (text) => text.replaceAll('nullable\\":true', 'nullable\\":false'))
  await expect(table.optimize()).rejects.toMatchObject(failure('INVALID_ROW', '"value"'))
  await expect(table.delete({ where: 'id = 0' })).rejects.toMatchObject(failure('INVALID_ROW', '"value"'))
  expect(await table.toArray()).toEqual(rows)
  await table.delete({ where: 'value is null' })
  await table.optimize()
  expect(await table.toArray({ columns: ['id'] })).toHaveLength(2)
})

test('vacuum keeps a live file whose path the log did not escape', async () => {
  const written = await tableWith({ schema: { id: 'int', x: 'string' }, partitionBy: ['x'] }, [{ id: 1, x: '13:00' }])
  const table = await editCommit(written, 1, (text) => text.replace('%253A', '%3A'))
  await table.vacuum({ retentionHours: 0, force: true })
  expect(dataFiles(table.location)).toHaveLength(1)
})

test('a checkpoint keeps statistics where the table only turns their JSON form off', async () => {
  const properties = { 'delta.checkpoint.writeStatsAsJson': 'false' }
  const table = await tableWith({ schema: { id: 'int' }, properties }, [{ id: 1 }])
  await table.checkpoint()
  expect((await (await DeltaTable.open(table.location)).describe()).rows).toBe(1)
})

test('identity metadata that the protocol never turned on does not stop the schema from growing', async () => {
  const plain = await tableWith({ schema: { id: 'long' } })
  const table = await editCommit(plain, 0, (text) => text.replace('metadata\\":{', '$&\\"delta.identity.start\\":1'))
  await table.append([{ id: 1, more: 'a' }], { evolveSchema: true })
  expect((await table.describe()).schema.fields).toMatchObject([{ metadata: { 'delta.identity.start': 1 } }, {}])
})
