import type { Action, AddFile } from '../log/actions.ts'
import { supports } from '../log/protocol.ts'
import type { Snapshot } from '../log/snapshot.ts'

const DOMAIN = 'delta.rowTracking'

/** The actions for `files`, with fresh row ids above the latest version's where the table tracks rows. */
export function addActions(files: readonly AddFile[], latest: Snapshot): Action[] {
  const { protocol, configuration } = latest.definition
  if (!supports(protocol, 'rowTracking') || configuration['delta.rowTrackingSuspended'] === 'true')
    return files.map((add) => ({ add }))
  const recorded = latest.domains().find(({ domain }) => domain === DOMAIN)
  const before: number = recorded ? JSON.parse(recorded.configuration).rowIdHighWaterMark : -1
  let rowIdHighWaterMark = before
  const actions = files.map((file): Action => {
    if (file.baseRowId !== undefined) return { add: file }
    const add = { ...file, baseRowId: rowIdHighWaterMark + 1, defaultRowCommitVersion: latest.version + 1 }
    rowIdHighWaterMark += JSON.parse(file.stats ?? '{}').numRecords ?? 0
    return { add }
  })
  if (rowIdHighWaterMark === before) return actions
  return [
    ...actions,
    { domainMetadata: { domain: DOMAIN, configuration: JSON.stringify({ rowIdHighWaterMark }), removed: false } },
  ]
}
