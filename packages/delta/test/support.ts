import { DeltaTable } from 'millrace/delta'
import { tempFolder } from '../../../test/support/temp.ts'

export { actionsAt, dataFiles, failure, idsOf, logFile, range } from '../../../test/delta/support.ts'

/** A new table with one commit for each batch of rows. */
export async function tableWith(options, ...batches) {
  const table = await DeltaTable.create(tempFolder(), options)
  for (const rows of batches) await table.append(rows)
  return table
}

export async function collect(rows) {
  const all = []
  for await (const row of rows) all.push(row)
  return all
}

export const byId = (rows) => rows.toSorted((a, b) => Number(a.id) - Number(b.id))

/** The number of files that a scan cannot skip. */
export async function filesRead(table, where: string) {
  let files = Number.NaN
  const onProgress = ({ total }) => {
    files = total
  }
  await table.toArray({ where, onProgress })
  return files
}
