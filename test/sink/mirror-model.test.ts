import { cpSync, existsSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, it } from 'vitest'
import { askDeltaRs, haveDeltaRs } from '../support/delta-rs.ts'
import { differences, feedOf, mergesOf } from './mirror-support.ts'
import { copyOf, newTable, rig } from './support.ts'

const SEED = Number(process.env.MILLRACE_SEED ?? 1)
const SCHEMA = { n: 'long', part: 'string' }

const record = fc.record({
  key: fc.nat(119).map((id) => `k${id}`),
  part: fc.constantFrom('a', 'b'),
  kind: fc.constantFrom('put', 'put', 'put', 'put', 'put', 'tombstone', 'gone', 'filtered'),
})
const harm = fc.constantFrom('restart', 'lose index', 'stale index', 'optimize', 'optimize in delta-rs', 'switch')
const step = fc.record({
  records: fc.array(record, { minLength: 1, maxLength: 14, size: 'max' }),
  harm: fc.oneof({ arbitrary: fc.constant(undefined), weight: 5 }, harm),
})

const shaping = {
  transform: ({ value: { kind, ...row } }) => (kind === 'filtered' ? null : { ...row, gone: kind === 'gone' }),
  deleteWhen: (row) => row.gone,
  ignoreColumns: ['gone'],
}

describe.skipIf(!haveDeltaRs())('a mirror, beside a Map', () => {
  it.each([
    { vectors: false, switches: false, partitionBy: ['part'] },
    { vectors: true, switches: false, partitionBy: [] },
    { vectors: true, switches: true, partitionBy: ['part'] },
  ])('has the same rows and changes through every harm, with %j', async ({ vectors, switches, partitionBy }) => {
    const seed = SEED + Number(vectors) + Number(switches)
    const steps = fc.sample(step, { seed, numRuns: 50 })
    const options = { schema: SCHEMA, partitionBy, changeFeed: true, ...shaping }
    const { location, dataDir, start, expectRows, warnings } = rig(newTable(undefined, { partitions: 2 }), options)
    const stores = join(dataDir, 'stores')
    let deletionVectors = vectors
    let running = await start({ sink: { deletionVectors } })
    let olderStores: string | undefined
    const restart = async (meanwhile = () => {}) => {
      await running.app.stop()
      meanwhile()
      running = await start({ sink: { deletionVectors } })
    }
    const optimize = async () =>
      (await DeltaTable.open(location)).optimize().catch(({ code }) => expect(code).toBe('CONFLICT'))
    const harms = {
      restart,
      'lose index': () => restart(() => rmSync(stores, { recursive: true, force: true })),
      'stale index': () =>
        restart(() => {
          const current = existsSync(stores) ? copyOf(stores) : undefined
          rmSync(stores, { recursive: true, force: true })
          if (olderStores) cpSync(olderStores, stores, { recursive: true })
          olderStores = current
        }),
      optimize,
      // A mirror with deletion vectors keeps it out.
      'optimize in delta-rs': () => (vectors ? optimize() : askDeltaRs({ op: 'optimize', location })),
      switch: () =>
        restart(() => {
          if (switches) deletionVectors = !deletionVectors
        }),
    }

    const model = new Map()
    const feed = []
    let n = 0
    for (const [at, { records, harm }] of steps.entries()) {
      const before = new Map(model)
      const values = records.map(({ key, part, kind }) => {
        if (kind === 'put') model.set(key, { key, n: ++n, part })
        else if (kind !== 'filtered') model.delete(key)
        return [key, kind === 'tombstone' ? undefined : { n, part, kind }]
      })
      await running.write(values)
      feed.push(differences(before, model))
      await harms[harm]?.()
      if (at % 10 === 9) await expectRows([...model.values()])
    }
    await running.app.stop()

    await expectRows([...model.values()])
    expect(await feedOf(location)).toEqual(feed.filter((rows) => rows.length > 0))
    expect(warnings).toEqual([])
    if (vectors && !switches) expect(mergesOf(location)).not.toEqual([])
  })
})
