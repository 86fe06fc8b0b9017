import { readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { DataWriter, openLog, openOrCreateLog, readDataFile, rowPresenter, Transaction } from '@millrace/delta/internal'
import { describe, expect, test } from 'vitest'
import { haveDeltaRs, readWithDeltaRs, txnWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'

const schema = {
  id: 'long not null',
  day: 'string',
  price: 'decimal(38,2)',
  at: 'timestamp',
  tags: 'array<map<int, struct<a: double>>>',
}

describe.skipIf(!haveDeltaRs())('the layers that the sink uses', () => {
  test('rows are where the writer says, and survive checkpoints with their txns', async () => {
    const location = tempFolder()
    const log = await openOrCreateLog(location, { schema, partitionBy: ['day'] })
    const positions = new Map()
    for (let commit = 0; commit < 12; commit++) {
      const writer = new DataWriter(log.snapshot)
      for (let id = commit * 300; id < (commit + 1) * 300; id++) {
        const tags = [new Map([[id, { a: 0.5 }]]), null, new Map()]
        const { path, row } = writer.write({ id, day: `d/${id % 2}`, price: `-${id}.25`, at: new Date(id), tags })
        positions.set(`${path}#${row}`, BigInt(id))
      }
      await new Transaction(log)
        .add(await writer.finish())
        .expectTxn('app', commit === 0 ? undefined : commit - 1)
        .setTxn('app', commit)
        .commit({ operation: 'WRITE' })
    }
    for (const name of readdirSync(join(location, '_delta_log')))
      if (/^0+\d\.json$/.test(name)) rmSync(join(location, '_delta_log', name))

    const { snapshot } = await openLog(location)
    const present = rowPresenter(snapshot.schema)
    const found = new Map()
    for (const file of snapshot.files()) {
      for await (const batch of readDataFile(snapshot, file)) {
        for (const [i, row] of batch.rows.entries()) found.set(`${file.path}#${batch.positions[i]}`, present(row).id)
      }
    }
    expect(found).toEqual(positions)
    expect(snapshot.txnVersion('app')).toBe(11n)
    expect(await txnWithDeltaRs(location, 'app')).toBe(11)
    expect(await readWithDeltaRs(location)).toHaveLength(3600)
    expect(await readWithDeltaRs(location, { where: 'id = 7' })).toEqual([
      {
        id: 7,
        day: 'd/1',
        price: '-7.25',
        at: '1970-01-01T00:00:00.007000Z',
        tags: [[{ key: 7, value: { a: 0.5 } }], null, []],
      },
    ])
  })

  test('two workers that start on an empty location make one version 0, and both go on', async () => {
    const location = tempFolder()
    const logs = await Promise.all([0, 1].map(() => openOrCreateLog(location, { schema })))
    expect(logs[0].snapshot.id).toBe(logs[1].snapshot.id)
    await Promise.all(
      logs.map(async (log, id) => {
        const writer = new DataWriter(log.snapshot)
        writer.write({ id })
        await new Transaction(log).add(await writer.finish()).commit({ operation: 'WRITE' })
      }),
    )
    expect((await readWithDeltaRs(location)).map((row) => row.id).sort()).toEqual([0, 1])
  })
})
