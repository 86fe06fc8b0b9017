import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { haveDeltaRs, readWithDeltaRs } from '../../../test/support/delta-rs.ts'
import { openLog, writeCheckpoint } from '../src/internal.ts'
import { commitPath } from '../src/log/paths.ts'
import { TOMBSTONES_PER_GROUP } from '../src/log/tombstone-groups.ts'
import { FileEncoder } from '../src/parquet/file-encoder.ts'
import { range, tableWith } from './support.ts'

const named = (tombstones) => tombstones.map(({ path, size }) => `${path} ${size}`).sort()

test.skipIf(!haveDeltaRs())('checkpoints encode a tombstone once, and hold exactly those that remain', async () => {
  const { location } = await tableWith({ schema: { id: 'long' } }, [{ id: 1 }])
  const log = await openLog(location)
  const encoded = vi.spyOn(FileEncoder.prototype, 'add')
  onTestFinished(() => encoded.mockRestore())
  const removal = (path, size, deletionTimestamp = Date.now()) => ({
    remove: { path, size, deletionTimestamp, dataChange: true },
  })
  const removals = (prefix, count) => range(0, count).map((index) => removal(`${prefix}-${index}.parquet`, index))

  /** Gives the number of actions that had to be encoded. */
  async function commitAndCheck(actions, tombstones) {
    await log.tryAppend(async () => actions)
    const snapshot = await log.update()
    encoded.mockClear()
    expect(await writeCheckpoint(snapshot)).toBe(tombstones + 3)
    for (const version of range(0, snapshot.version)) rmSync(join(location, commitPath(version)), { force: true })
    expect(named((await openLog(location)).snapshot.tombstones())).toEqual(named(snapshot.tombstones()))
    expect(await readWithDeltaRs(location)).toEqual([{ id: 1 }])
    return encoded.mock.calls.length
  }

  const group = TOMBSTONES_PER_GROUP
  await commitAndCheck(removals('a', 2 * group + 5), 2 * group + 5)
  expect(await commitAndCheck(removals('b', 10), 2 * group + 15)).toBe(15 + 3)
  // One inside the first group expires, and one inside the second is replaced.
  await commitAndCheck([removal('a-7.parquet', 7, 0), removal(`a-${group + 7}.parquet`, 1)], 2 * group + 14)
})
