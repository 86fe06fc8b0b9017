import { link } from 'node:fs/promises'
import { DeltaTable } from 'millrace/delta'
import { expect, test, vi } from 'vitest'
import { failure, idsOf, tableWith } from './support.ts'

vi.mock('node:fs/promises', async (original) => {
  const real = await original()
  return { ...real, link: vi.fn(real.link) }
})

const schema = { id: 'int' }

test.each(['EEXIST', 'EIO'])('a link that is made and yet fails with %s is one commit', async (code) => {
  const table = await tableWith({ schema }, [{ id: 1 }, { id: 2 }])
  vi.mocked(link).mockImplementationOnce(async (draft, file) => {
    await link(draft, file)
    throw Object.assign(new Error(code), { code })
  })
  expect(await table.delete({ where: 'id = 1' })).toMatchObject({ committed: true, version: 2 })
  expect(idsOf(await table.toArray())).toEqual([2])
})

test('a commit into a name that clean-up has just freed is not acknowledged', async () => {
  const table = await tableWith({ schema, properties: { 'delta.logRetentionDuration': 'interval 0 seconds' } })
  const other = await DeltaTable.open(table.location)
  vi.mocked(link).mockImplementationOnce(async (draft, file) => {
    await other.append([{ id: 2 }])
    await other.append([{ id: 3 }])
    await other.checkpoint()
    await link(draft, file)
  })
  const append = () => table.append([{ id: 1 }], { txn: { appId: 'slow', version: 0 } })
  await expect(append()).rejects.toMatchObject(failure('COMMIT_UNKNOWN', 'cleaned up'))
  await append()
  expect(idsOf(await other.toArray())).toEqual([1, 2, 3])
})
