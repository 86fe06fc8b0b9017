// Appends one row for each commit, going on from its txn, and prints each commit once it is acknowledged.
import { DeltaTable } from 'millrace/delta'

const [location, writer, commits] = process.argv.slice(2)
const table = await DeltaTable.openOrCreate(location, { schema: { writer: 'string', sequence: 'int' } })
for (let sequence = Number((await table.txnVersion(writer)) ?? -1) + 1; sequence < Number(commits); sequence++) {
  const { version, committed } = await table.append([{ writer, sequence }], {
    txn: { appId: writer, version: sequence },
  })
  if (committed) console.log(`${sequence} ${version}`)
}
