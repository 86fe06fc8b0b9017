// The bank's Delta tables: each kind of sink once on disk and once on S3.
import { DeltaTable } from 'millrace/delta'
import { deltaSink } from 'millrace/sink'
import { accounts, receipts } from './bank.mjs'

const account = { key: 'string', balance: 'long', steps: 'long', last: 'long' }
const receipt = { key: 'string', id: 'long', outcome: 'string', change: 'long', balance: 'long', steps: 'long' }

/** Short enough for files to be deleted during a run, and longer than any pause. */
const properties = {
  'delta.deletedFileRetentionDuration': 'interval 40 seconds',
  'delta.logRetentionDuration': 'interval 60 seconds',
  'delta.checkpointInterval': '10',
}
const maintenance = {
  intervalMs: 2000,
  compaction: { targetFileBytes: 4 << 20 },
  logCleanUp: { intervalMs: 15_000 },
  vacuum: { intervalMs: 15_000, graceMs: 20_000 },
}

/** Makes one receipt in 97 a record that cannot fit. */
const spoil = ({ value }) => (value.id % 97 === 0 ? { ...value, change: 'spoilt' } : value)

export function sinksOf({ roots, storage }) {
  const sink = (name, source, options) => ({
    source,
    options: { name, location: `${roots[name.split('-').at(-1)]}/${name}`, storage, maintenance, ...options },
  })
  const mirror = { schema: account, flushIntervalMs: 3000 }
  const append = { schema: receipt, transform: spoil, flushIntervalMs: 1500 }
  const lettersAt = (place) => ({ location: `${roots[place]}/letters-append-${place}` })
  return [
    ...Object.keys(roots).flatMap((place) => [
      sink(`mirror-${place}`, accounts, mirror),
      sink(`mirror-vectors-${place}`, accounts, { ...mirror, deletionVectors: true }),
      sink(`append-${place}`, receipts, { ...append, deadLetters: lettersAt(place) }),
    ]),
    sink('append-parted-disk', receipts, { ...append, partitionBy: ['outcome'], deadLetters: { topic: 'letters' } }),
  ]
}

export async function createTables(sinks) {
  for (const { location, storage, schema, partitionBy } of sinks.map(({ options }) => options)) {
    await DeltaTable.openOrCreate(location, { storage, schema, partitionBy, properties })
  }
}

export const processorsOf = (sinks) => sinks.map(({ source, options }) => deltaSink(source, options))
