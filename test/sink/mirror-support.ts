import { deferred } from '@millrace/core'
import { DataWriter, openLog } from '@millrace/delta/internal'
import { onTestFinished, vi } from 'vitest'
import { askDeltaRs } from '../support/delta-rs.ts'
import { until } from '../support/until.ts'
import { commitsOf, sorted } from './support.ts'

export const MODES = [
  { how: 'rewriting', deletionVectors: false },
  { how: 'deletion vectors', deletionVectors: true },
]

export const settled = ({ counts }) => until('the merges to end', () => counts().merging === 0)

/** Holds back the next merge when it has read its files. */
export function holdMerge() {
  const [reached, released] = [deferred(), deferred()]
  const { finish } = DataWriter.prototype
  const spy = vi.spyOn(DataWriter.prototype, 'finish').mockImplementation(async function () {
    const files = await finish.call(this)
    if (files[0]?.dataChange !== false) return files
    spy.mockRestore()
    reached.resolve()
    await released.promise
    return files
  })
  onTestFinished(() => spy.mockRestore())
  return { reached: reached.promise, release: released.resolve }
}

export async function filesOf(location) {
  const files = (await (await openLog(location)).update()).files()
  return files.map((file) => ({
    ...file,
    rows: JSON.parse(file.stats).numRecords,
    deleted: file.deletionVector?.cardinality ?? 0,
    partition: file.tags?.['millrace.partition'],
  }))
}

export const mergesOf = (location) =>
  commitsOf(location).filter(
    ([{ commitInfo }]) => commitInfo?.operation === 'OPTIMIZE' && commitInfo.operationParameters.sink,
  )

/** The change feed as delta-rs reads it: the rows of each commit that has any. */
export async function feedOf(location, first = 0) {
  const byVersion = new Map()
  const changes = await askDeltaRs({ op: 'changes', location, first })
  for (const { _commit_version, _commit_timestamp, _change_type, ...row } of changes) {
    byVersion.set(_commit_version, [...(byVersion.get(_commit_version) ?? []), { change: _change_type, ...row }])
  }
  return [...byVersion].sort(([a], [b]) => a - b).map(([, rows]) => sorted(rows))
}

/** The change rows between two states. A key's row is replaced exactly when it is another object. */
export function differences(before, after) {
  const rows = []
  for (const key of new Set([...before.keys(), ...after.keys()])) {
    const [old, fresh] = [before.get(key), after.get(key)]
    if (old === fresh) continue
    if (old) rows.push({ change: fresh ? 'update_preimage' : 'delete', ...old })
    if (fresh) rows.push({ change: old ? 'update_postimage' : 'insert', ...fresh })
  }
  return sorted(rows)
}
