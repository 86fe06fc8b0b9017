import { join } from 'node:path'
import { silentLogger } from '@millrace/core'
import { embeddedLog } from '@millrace/embedded'
import { lockFolder } from '@millrace/level'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { KeyIds } from '../../packages/sink/src/mirror/key-ids.ts'
import { KeySlots } from '../../packages/sink/src/mirror/key-slots.ts'
import { readAll } from '../contracts/log-support.ts'
import { haveDeltaRs } from '../support/delta-rs.ts'
import { until } from '../support/until.ts'
import { feedOf } from './mirror-support.ts'
import { copyOf, mirrorOf, newTable, rig, sorted, upTo } from './support.ts'

const options = { schema: { n: 'long' }, deletionVectors: true }
const first = upTo(30).map((n) => [`k${n}`, { n }])

function spyOn(...target) {
  const spy = vi.spyOn(...target)
  onTestFinished(() => spy.mockRestore())
  return spy
}

describe.skipIf(!haveDeltaRs())("a mirror's index", () => {
  it('reads no key back from the table, after a commit or a restart, unless it was lost', async () => {
    const { run, deleteStores, expectRows } = rig(newTable(), options)
    const keysRead = spyOn(KeyIds.prototype, 'ofRow')
    await run(first)
    // Once for each new row, as a check.
    expect(keysRead).toHaveBeenCalledTimes(30)
    await run([['k1']])
    expect(keysRead).toHaveBeenCalledTimes(30)
    deleteStores()
    await run(first.map(([key]) => [key]).slice(1))
    expect(keysRead).toHaveBeenCalledTimes(59)
    await expectRows([{ key: 'k0', n: 0 }])
  })

  it('is built anew once most of its slots are those of deleted keys', async () => {
    const { start, expectRows } = rig(newTable(undefined, { partitions: 1 }), options)
    const { write } = await start()
    await write(first)
    const count = spyOn(KeySlots.prototype, 'count', 'get').mockReturnValueOnce(2_000_000)
    await write(first.map(([key]) => [key]).slice(3))
    await write([['k0', { n: 1 }], ['k1']])
    expect(count).toHaveLastReturnedWith(3)
    await expectRows([
      { key: 'k0', n: 1 },
      { key: 'k2', n: 2 },
    ])
  })

  it('finds a row that a RESTORE brought back, though it was deleted when the index was built', async () => {
    const { location, run, deleteStores, expectRows } = rig(newTable(undefined, { partitions: 1 }), options)
    await run(first)
    const lake = await DeltaTable.open(location)
    const { version } = await lake.describe()
    await run([['k1', { n: -1 }]])
    deleteStores()
    await run([['k2', { n: -2 }]])
    await lake.restore({ version })
    await run([['k1'], ['k2']])
    await expectRows(mirrorOf([...first, ['k1'], ['k2']]))
  })

  it('refuses a table in which two instances have each written a row for one key', async () => {
    const inPartition = (partition) => ({ ...source, partitioner: () => partition })
    const source = newTable(undefined, { partitions: 2 })
    const { dataDir, location, start, run, failure } = rig(source, options)
    await run([['twice', { n: 0 }]], { sink: false, from: inPartition(0) })
    await run([['twice', { n: 1 }]], { sink: false, from: inPartition(1) })
    for (const partition of [0, 1]) {
      const { app } = await start({ sink: { partitions: [partition] }, app: { dataDir: copyOf(dataDir) } })
      await app.drain().then(() => app.stop())
    }
    await (await DeltaTable.open(location)).optimize()
    expect(await failure(first)).toMatchObject({
      code: 'SINK_FAILED',
      message: expect.stringContaining('two rows for one key'),
    })
  })

  it('lets a repair mark the rows whose tombstones were missed, and put them in the feed', async () => {
    const settings = { 'delete.retention.ms': 1, 'segment.bytes': 1, 'min.cleanable.dirty.ratio': 0 }
    const source = newTable(undefined, { settings, partitions: 1 })
    const { dataDir, location, run, expectRows } = rig(source, { ...options, changeFeed: true })
    await run(first)
    const missed = [['k1'], ['k2'], ['new', { n: 0 }]]
    await run(missed, { sink: false })
    const log = embeddedLog({ folder: join(dataDir, 'log'), lock: lockFolder, logger: silentLogger, cleanEveryMs: 5 })
    await log.connect()
    const [{ id }] = await log.describeTopics([source.name])
    const place = { topic: source.name, partition: 0, topicId: id }
    await until('the tombstones to go', async () => (await readAll(log, place)).length === 29).finally(() =>
      log.close(),
    )
    await run()
    await expectRows(mirrorOf([...first, ...missed]))
    expect((await feedOf(location))[1]).toEqual(sorted([1, 2].map((n) => ({ change: 'delete', key: `k${n}`, n }))))
  })
})
