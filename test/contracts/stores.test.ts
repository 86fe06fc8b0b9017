import { join } from 'node:path'
import { silentLogger } from '@millrace/core'
import { openLevelStore } from '@millrace/level'
import { memoryStore } from 'millrace'
import { storeContract } from 'millrace/testing'
import { beforeEach, describe, expect, test } from 'vitest'
import { tempFolder } from '../support/temp.ts'
import { intercept } from '../support/world.ts'

let folder
beforeEach(() => {
  folder = tempFolder()
})
const levelStore = (path) => openLevelStore(join(folder, path), silentLogger)

describe.each([
  { kind: 'LevelDB', open: levelStore, durable: true },
  { kind: 'memory', open: memoryStore, durable: false },
])('the $kind store', ({ open, durable }) => {
  for (const { name, run } of storeContract(open, { durable })) test(name, run)

  test('refuses a bad name, and use once closed, with a code', async () => {
    const store = await open('own')
    const [table, batch] = [store.keyspace('table'), store.batch()]
    expect(() => store.keyspace('a\0b')).toThrow(/NUL/)
    await store.close()
    const closed = expect.objectContaining({ code: 'INVALID_STATE' })
    expect(() => table.get('k')).toThrow(closed)
    expect(() => table.getText('k')).toThrow(closed)
    await expect(table.scan().next()).rejects.toEqual(closed)
    await expect(batch.write()).rejects.toEqual(closed)
  })
})

test.each([
  ['forgets everything', () => ({}), /over a restart/],
  ['reads empty as absent', (real) => ({ getText: (key) => real.getText(key) || undefined }), /empty from absent/],
  ['ignores the end of a range', (real) => ({ scan: (range) => real.scan({ from: range?.from }) }), /sorted map/],
])('the contract fails a store that %s', async (_, flaws, failing) => {
  const open = async (path) => {
    const store = await memoryStore(path)
    return intercept(store, { keyspace: (name) => intercept(store.keyspace(name), flaws(store.keyspace(name))) })
  }
  const { run } = storeContract(open).find(({ name }) => failing.test(name))
  await expect(run()).rejects.toMatchObject({ code: 'ERR_ASSERTION' })
})
