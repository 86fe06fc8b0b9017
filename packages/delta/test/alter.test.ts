import { describe, expect, test } from 'vitest'
import { failure, tableWith } from './support.ts'

const MAPPED = { 'delta.columnMapping.mode': 'name' }
const only = (field) => ({ type: 'struct', fields: [{ nullable: true, metadata: {}, ...field }] })

describe('a schema that describe() gave', () => {
  const rows = [{ id: 1, inner: { note: 'a' } }]
  const mapped = () => tableWith({ schema: { id: 'int', inner: 'struct<note: string>' }, properties: MAPPED }, rows)

  test("brings no other table's column mapping along", async () => {
    const copy = await tableWith({ schema: (await (await mapped()).describe()).schema }, rows)
    const unmapped = JSON.stringify((await copy.describe()).schema)
    await copy.setProperties(MAPPED)
    expect(await copy.toArray()).toEqual(rows)
    expect(unmapped).not.toContain('columnMapping')
  })

  test('adds columns that start empty', async () => {
    const table = await mapped()
    const [id, inner] = (await table.describe()).schema.fields
    await table.dropColumn('inner')
    await table.addColumns(only(inner))
    await table.addColumns(only({ ...id, name: 'other' }))
    expect(await table.toArray()).toEqual([{ id: 1, inner: null, other: null }])
  })

  test("keeps the table's own mapping in an overwrite", async () => {
    const table = await mapped()
    const { schema } = await table.describe()
    await table.overwrite(rows, { schema })
    expect((await table.describe()).schema).toEqual(schema)
  })
})

test.each([
  ['variantType', { type: 'variant' }],
  ['identityColumns', { type: 'long', metadata: { 'delta.identity.start': 1, 'delta.identity.step': 1 } }],
])('a column cannot use %s without the protocol saying so', async (feature, field) => {
  const schema = only({ name: 'more', ...field })
  const table = await tableWith({ schema: { id: 'int' } })
  await expect(table.addColumns(schema)).rejects.toMatchObject(failure('UNSUPPORTED', feature))
  await expect(tableWith({ schema })).rejects.toMatchObject(failure('UNSUPPORTED', feature))
})

test('setting properties to what they are commits nothing', async () => {
  const table = await tableWith({ schema: { id: 'int' }, properties: MAPPED })
  expect(await table.setProperties({ ...MAPPED, absent: null })).toMatchObject({ committed: false, version: 0 })
})
