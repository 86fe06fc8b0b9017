import type { Action, AddFile } from '../log/actions.ts'
import { decodePath } from '../log/paths.ts'

/** What a transaction relies on. */
export interface Footprint {
  /** Decoded paths of the files that it read or removes. */
  files: Set<string>
  /** One for each search that it made: whether a file may hold rows that the search would have found. */
  searches: ((file: AddFile) => boolean)[]
  appIds: Set<string>
}

/** Why a transaction cannot follow a commit that it did not see, or undefined if it can. */
export function conflictWith(winner: readonly Action[], footprint: Footprint): string | undefined {
  for (const { protocol, metaData, txn, add, remove } of winner) {
    if (protocol) return 'changed the protocol'
    if (metaData) return 'changed the schema or properties'
    if (txn && footprint.appIds.has(txn.appId)) return `wrote the txn "${txn.appId}"`
    if (remove && footprint.files.has(decodePath(remove.path)))
      return `removed ${remove.path}, which this one read or removes`
    if (add && add.dataChange !== false && footprint.searches.some((matches) => matches(add))) {
      return `added ${add.path}, which this one should have read`
    }
  }
  return undefined
}
