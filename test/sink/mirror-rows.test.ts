import { join } from 'node:path'
import { DeltaTable } from 'millrace/delta'
import { deltaSink } from 'millrace/sink'
import { describe, expect, it } from 'vitest'
import { askDeltaRs, haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { feedOf, filesOf, MODES, settled } from './mirror-support.ts'
import { changes, copyOf, mirrorOf, newStream, newTable, rig, sorted, upTo } from './support.ts'

const schema = { n: 'long' }

it.each([{ deletionVectors: true }, { changeFeed: true }, { deleteWhen: () => true }])(
  'an append sink refuses %j',
  (options) => {
    expect(() => deltaSink(newStream(), { location: 'lake', ...options })).toThrow(/is for a mirror/)
  },
)

describe.skipIf(!haveDeltaRs())("a mirror's rows", () => {
  it('are deleted by deleteWhen, whose rows need not fit the table', async () => {
    const { start, expectRows } = rig(newTable(), {
      schema: { n: 'long not null' },
      deleteWhen: (row) => row.op === 'd',
    })
    const { write } = await start()
    await write([
      ['a', { n: 1 }],
      ['b', { n: 2 }],
      ['never', { op: 'd' }],
    ])
    await write([
      ['a', { op: 'd' }],
      ['b', { op: 'd' }],
      ['b', { n: 3 }],
    ])
    await expectRows([{ key: 'b', n: 3 }])
  })

  it.each([
    ['two rows', { transform: ({ value }) => [value, value] }, /offset 0.*gave 2 rows/s],
    ['a promise from deleteWhen', { deleteWhen: () => Promise.resolve(false) }, /offset 0.*gave a promise/s],
    ['a deleteWhen that throws', { deleteWhen: (row) => row.no.such }, /offset 0.*such/s],
  ])('stop at a record with %s', async (_, options, message) => {
    const { failure } = rig(newTable(), { schema, ...options })
    expect(await failure([['a', { n: 1 }]])).toMatchObject({
      code: 'SINK_FAILED',
      message: expect.stringMatching(message),
    })
  })

  it.each([1, 2, 100])('and dead letters are the same with %i records in a commit', async (size) => {
    const records = [
      ['bad last', { n: 1 }],
      ['bad last', { n: 'text' }],
      ['filtered last', { n: 2 }],
      ['filtered last', { skip: true }],
      ['bad first', { n: 'text' }],
      ['bad first', { n: 3 }],
      ['deleted', { n: 4 }],
      ['deleted'],
      ['deleted', { many: true }],
    ]
    const transform = ({ value }) => (value.skip ? [] : value.many ? [{ n: 0 }, { n: 0 }] : value)
    const deadLetters = { location: join(tempFolder(), 'dead') }
    const { start, expectRows } = rig(newTable(undefined, { partitions: 1 }), { schema, transform, deadLetters })
    const { write } = await start()
    for (let at = 0; at < records.length; at += size) await write(records.slice(at, at + size))
    await expectRows(mirrorOf([records[0], records[2], records[5]]))
    expect((await readWithDeltaRs(deadLetters.location)).map(({ offset }) => offset).sort()).toEqual([1, 4, 8])
  })

  describe.each(MODES)('with $how', ({ deletionVectors }) => {
    it('follow a mapped key from one computed partition to another', async () => {
      const partitionBy = [{ column: 'size', value: (row) => (row.n < 10 ? 'small' : 'large') }]
      const options = { key: 'id', ignoreColumns: ['secret'], partitionBy, deletionVectors }
      const { run, deleteStores, expectRows } = rig(newTable(), options)
      await run(upTo(9).map((n) => [`k${n}`, { n, secret: 'x' }]))
      deleteStores()
      await run([['k0', { n: 10 }], ['k1']])
      const unchanged = upTo(9).map((n) => ({ id: `k${n}`, n, size: 'small' }))
      await expectRows([{ id: 'k0', n: 10, size: 'large' }, ...unchanged.slice(2)])
    })

    it('are in the change feed once someone else has turned it on', async () => {
      const { location, start } = rig(newTable(), { schema, deletionVectors })
      const { write } = await start()
      await write(upTo(20).map((n) => [`k${n}`, { n }]))
      const lake = await DeltaTable.open(location)
      const { version } = await lake.setProperties({ 'delta.enableChangeDataFeed': 'true' })
      await write([['k1', { n: 100 }], ['k1', { n: 101 }], ['k2'], ['new', { n: 0 }], ['brief', { n: 0 }], ['brief']])
      await write([['never there']])
      const expected = [
        { change: 'update_preimage', key: 'k1', n: 1 },
        { change: 'update_postimage', key: 'k1', n: 101 },
        { change: 'delete', key: 'k2', n: 2 },
        { change: 'insert', key: 'new', n: 0 },
      ]
      expect(await feedOf(location, version)).toEqual([sorted(expected)])
    })

    it('stay right when two instances with their own partitions meet in a compacted file', async () => {
      const { dataDir, location, start, run, expectRows } = rig(newTable(), { schema, deletionVectors })
      await run([], { sink: false })
      const second = copyOf(dataDir)
      const instances = [
        await start({ sink: { partitions: [0] } }),
        await start({ sink: { partitions: [1, 2] }, app: { dataDir: second } }),
      ]
      const lake = await DeltaTable.open(location)
      const rounds = upTo(8).map((round) => changes(round, 60, 150))
      for (const [round, records] of rounds.entries()) {
        await Promise.all(instances.map(({ write }) => write(records)))
        await Promise.all(instances.map(settled))
        if (round === 1) await lake.optimize()
        if (round === 3) await (deletionVectors ? lake.optimize() : askDeltaRs({ op: 'optimize', location }))
      }
      await expectRows(mirrorOf(rounds.flat()))
      expect((await filesOf(location)).filter(({ partition }) => partition === undefined)).toEqual([])
    })
  })
})
