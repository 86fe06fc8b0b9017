import { codec } from 'millrace'
import { describe, expect, it } from 'vitest'
import { haveDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { ONE } from './rows-support.ts'
import { columnsOf, expectRows, newStream, newTable, rig } from './support.ts'

describe.skipIf(!haveDeltaRs())('a table made for records that give no column', () => {
  const options = { key: false, transform: ({ value }) => value.rows }

  it('loses its placeholder with the first columns', async () => {
    const { location, run, expectRows } = rig(newStream(), options)
    await run([['a', { rows: [] }]])
    expect(columnsOf(location)).toEqual({ _placeholder: 'string' })
    await run([['b', { rows: [{ n: 1 }] }]])
    await expectRows([{ n: 1 }])
  })

  it('keeps it once it has rows', async () => {
    const { run, expectRows } = rig(newStream(), options)
    await run([['a', { rows: [{}] }]])
    await run([['b', { rows: [{ n: 1 }] }]])
    await expectRows([
      { _placeholder: null, n: null },
      { _placeholder: null, n: 1 },
    ])
  })
})

describe.skipIf(!haveDeltaRs())('a last-by table that follows an inferred schema', () => {
  it('gains a column for an empty array or object, as the appended table holds them', async () => {
    const location = tempFolder()
    const lastBy = { latest: { location, key: 'id', orderBy: 'v' } }
    const { start } = rig(newStream(undefined, ONE), { key: false, lastBy })
    const { write } = await start()
    await write([['k', { id: 'a', v: 1 }]])
    await write([
      ['k', { id: 'a', v: 2, tags: ['x'], address: { city: 'Oslo' } }],
      ['k', { id: 'a', v: 3, tags: [], address: {} }],
    ])
    await expectRows(location, [{ id: 'a', v: 3, tags: [], address: { city: null } }])
  })
})

describe.skipIf(!haveDeltaRs())("a field with the name of the key's column", () => {
  it('agrees with it as a number does with a long, or by being null', async () => {
    const source = newStream(undefined, { key: codec.long })
    const { run, expectRows } = rig(source, { key: 'id' })
    await run([
      [1n, { id: 1, n: 1 }],
      [2n, { id: null, n: 2 }],
    ])
    await expectRows([
      { id: 1, n: 1 },
      { id: 2, n: 2 },
    ])
  })
})

it("names a field of a mirror's key that ignoreColumns would leave out", async () => {
  const { failure } = rig(newTable(undefined, { key: codec.json() }), { ignoreColumns: ['tenant'] })
  expect((await failure([[{ id: 1, tenant: 'a' }, { n: 1 }]])).message).toMatch(/ignoreColumns has "tenant"/)
})
