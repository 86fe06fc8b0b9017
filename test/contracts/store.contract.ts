import type { Store } from '@millrace/core'
import fc from 'fast-check'
import { expect, it, onTestFinished } from 'vitest'
import { tempFolder } from '../support/temp.ts'

export async function entriesOf(keyspace, range = undefined) {
  const entries = []
  for await (const page of keyspace.scan(range)) for (const [key, value] of page) entries.push([key, value.toString()])
  return entries
}

/** Writes one batch. An entry without a value is a delete. */
export function write(store: Store, keyspace, entries) {
  const batch = store.batch()
  for (const [key, value] of entries) {
    if (value === undefined) batch.delete(keyspace, key)
    else batch.put(keyspace, key, value)
  }
  return batch.write()
}

/** What the Store interface promises, as tests. */
export function storeContract(openAt: (folder: string) => Promise<Store>) {
  async function open(folder = tempFolder()) {
    const store = await openAt(folder)
    onTestFinished(() => store.close())
    return { folder, store, table: store.keyspace('table/3') }
  }

  it('gives back text and bytes, either way, and tells empty from absent', async () => {
    const { store, table } = await open()
    const binary = Buffer.from([0xff, 0, 0xc3])
    await write(store, table, Object.entries({ text: '\uFEFFключ 😀\0', binary, '': '', none: Buffer.alloc(0) }))
    expect([table.getText('text'), table.get('text')]).toEqual(['\uFEFFключ 😀\0', Buffer.from('\uFEFFключ 😀\0')])
    expect([table.get('binary'), table.getText('binary')]).toEqual([binary, binary.toString()])
    expect([table.getText(''), table.get('none')]).toEqual(['', Buffer.alloc(0)])
    expect([table.getText('absent'), table.get('absent')]).toEqual([undefined, undefined])
  })

  it('finds keys of every length, whatever their characters and whatever was read before', async () => {
    const { store, table } = await open()
    const keys = Array.from({ length: 400 }, (_, length) => `a${'😀'.repeat(length)}`)
    await write(
      store,
      table,
      keys.map((key) => [key, String(key.length)]),
    )
    expect(keys.map((key) => table.getText(key))).toEqual(keys.map((key) => String(key.length)))
  })

  it('shows nothing of a batch before it is written, and copies its values', async () => {
    const { store, table } = await open()
    const value = Buffer.from('first')
    const batch = store.batch()
    batch.put(table, 'k', value)
    value.fill(0)
    expect(table.get('k')).toBeUndefined()
    await batch.write()
    expect(table.getText('k')).toBe('first')
  })

  it('applies concurrent batches in the order of the calls', async () => {
    const { store, table } = await open()
    await Promise.all(Array.from({ length: 300 }, (_, number) => write(store, table, [['k', String(number)]])))
    expect(table.getText('k')).toBe('299')
  })

  it('keeps keyspaces apart, also when one name starts another', async () => {
    const { store, table } = await open()
    const others = ['table', 'table/', 'table/30', 'table/3\x01'].map((name) => store.keyspace(name))
    for (const keyspace of others) await write(store, keyspace, [['0', keyspace.name]])
    expect(await table.isEmpty()).toBe(true)
    await write(
      store,
      table,
      Array.from({ length: 2500 }, (_, number) => [`${number}\u{10FFFF}`, 'v']),
    )
    expect([await table.isEmpty(), (await entriesOf(table)).length]).toEqual([false, 2500])
    await table.clear()
    expect([await table.isEmpty(), await entriesOf(table)]).toEqual([true, []])
    for (const keyspace of others) expect(await entriesOf(keyspace)).toEqual([['0', keyspace.name]])
    expect(() => store.keyspace('a\0b')).toThrow(/NUL/)
  })

  it('agrees with a sorted map on any changes and ranges', async () => {
    const { store } = await open()
    const key = fc.string({ unit: fc.constantFrom('\0', 'a', 'b', 'é', '\uFFFF', '😀'), maxLength: 3 })
    const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined })
    const byBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b))
    let runs = 0
    const changes = fc.array(fc.tuple(key, maybe(fc.string({ unit: 'binary' }))), { maxLength: 40 })
    const property = fc.asyncProperty(changes, maybe(key), maybe(key), async (entries, from, to) => {
      const keyspace = store.keyspace(`run/${runs++}`)
      await write(store, keyspace, entries)
      const model = new Map(entries)
      for (const [name, value] of model) expect(keyspace.getText(name)).toBe(value)
      const inRange = (name) => byBytes(name, from ?? '') >= 0 && (to === undefined || byBytes(name, to) < 0)
      const expected = [...model].filter(([name, value]) => value !== undefined && inRange(name))
      expect(await entriesOf(keyspace, { from, to })).toEqual(expected.sort(([a], [b]) => byBytes(a, b)))
    })
    await fc.assert(property, { seed: 1, numRuns: 200 })
  })

  it('scans a snapshot', async () => {
    const { store, table } = await open()
    const entries = Array.from({ length: 3000 }, (_, number) => [String(10_000 + number), 'old'])
    await write(store, table, entries)
    const seen = []
    for await (const page of table.scan()) {
      await write(store, table, [['12999', 'new'], ['12998'], ['2', 'new']])
      seen.push(...page.map(([key, value]) => [key, value.toString()]))
    }
    expect(seen).toEqual(entries)
  })

  it('keeps what was written over a restart, and nothing once destroyed', async () => {
    const first = await open()
    const written = write(first.store, first.table, [['k', 'v']])
    await Promise.all([first.store.close(), written])
    const second = await open(first.folder)
    expect(second.table.getText('k')).toBe('v')
    await second.store.destroy()
    expect(await (await open(first.folder)).table.isEmpty()).toBe(true)
  })

  it('refuses use once closed, so that no key seems absent', async () => {
    const { store, table } = await open()
    const batch = store.batch()
    await store.close()
    const closed = expect.objectContaining({ code: 'INVALID_STATE' })
    expect(() => table.get('k')).toThrow(closed)
    expect(() => table.getText('k')).toThrow(closed)
    await expect(entriesOf(table)).rejects.toEqual(closed)
    await expect(batch.write()).rejects.toEqual(closed)
  })
}
