// Seeded property tests: a model in memory, Millrace and delta-rs must agree after every command.
import { openLog, readChanges } from '@millrace/delta/internal'
import fc from 'fast-check'
import { DeltaTable } from 'millrace/delta'
import { describe, expect, test } from 'vitest'
import { askDeltaRs, haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { tempFolder } from '../support/temp.ts'
import { dataFusionLiteral, order, schemas, toInput, valuesOf } from './arbitraries.ts'
import { comparable, idsOf, replayed, scanAsJson, streamAsJson } from './support.ts'

const seed = Number(process.env.MILLRACE_SEED ?? 20260101)
const numRuns = Number(process.env.MILLRACE_RUNS ?? 10)
const OPERATORS = {
  '=': (o) => o === 0,
  '<>': (o) => o !== 0,
  '<': (o) => o < 0,
  '<=': (o) => o <= 0,
  '>': (o) => o > 0,
  '>=': (o) => o >= 0,
}

function scenarios(kinds, partitionable, extremeDecimals = true) {
  return schemas.chain((schema) => {
    const candidates = schema.fields
      .slice(1)
      .filter(({ type, nullable }) => typeof type === 'string' && nullable && partitionable(type))
    const step = fc.record({
      kind: fc.constantFrom(...kinds),
      rows: fc.array(valuesOf(schema, { extremeDecimals }), { minLength: 1, maxLength: 6 }),
      pick: fc.nat(1000),
      operator: fc.constantFrom(...Object.keys(OPERATORS)),
    })
    return fc.record({
      schema: fc.constant(schema),
      partitionBy: fc.subarray(
        candidates.map(({ name }) => name),
        { maxLength: Math.min(2, candidates.length) },
      ),
      steps: fc.array(step, { minLength: 4, maxLength: 12 }),
    })
  })
}

/** The table as a plain list of rows. */
class Model {
  rows = []
  nextId = 0
  schema
  partitionBy

  constructor({ schema, partitionBy }) {
    this.schema = schema
    this.partitionBy = partitionBy
  }

  /** Gives rows new ids. Delta stores an empty partition value as null. */
  fresh(rows) {
    const emptied = (row) =>
      Object.fromEntries(this.partitionBy.filter((name) => row[name] === '').map((name) => [name, null]))
    return rows.map((row) => ({ ...row, ...emptied(row), id: this.nextId++ }))
  }

  /** A comparison of some column with a value that it holds. */
  filter({ pick, operator }) {
    const columns = this.schema.fields.filter(({ type }) => typeof type === 'string' && type !== 'binary')
    const { name, type } = columns[pick % columns.length]
    const value = this.rows[pick % this.rows.length]?.[name] ?? null
    // Engines disagree on whether -0 is below 0, and a NUL cannot go through DataFusion's parser.
    const unfit = value === null || (/float|double/.test(type) && Number(value) === 0) || String(value).includes('\0')
    if (unfit)
      return { ours: { where: `${name} is null` }, theirs: `${name} is null`, holds: (row) => row[name] === null }
    return {
      ours: { where: `${name} ${operator} :value`, params: { value: toInput(value, type) } },
      theirs: `${name} ${operator} ${dataFusionLiteral(value, type)}`,
      holds: (row) => row[name] !== null && OPERATORS[operator](order(row[name], value, type)),
    }
  }

  expectRows(rows, who) {
    expect(comparable(rows, this.schema), who).toEqual(comparable(this.rows, this.schema))
  }
}

async function runOurs(table, model, step, versions) {
  const input = (rows) => rows.map((row) => toInput(row, model.schema))
  const { ours, holds } = model.filter(step)
  const rows = model.fresh(step.rows)
  const commands = {
    async append() {
      await table.append(input(rows))
      return [...model.rows, ...rows]
    },
    async overwrite() {
      await table.overwrite(input(rows))
      return rows
    },
    async overwriteWhere() {
      await table.overwrite(input(rows.filter(holds)), ours)
      return [...model.rows.filter((row) => !holds(row)), ...rows.filter(holds)]
    },
    async delete() {
      expect((await table.delete(ours)).rowsDeleted).toBe(model.rows.filter(holds).length)
      return model.rows.filter((row) => !holds(row))
    },
    async update() {
      await table.update({ ...ours, set: () => ({ c0: input(rows)[0].c0 }) })
      return model.rows.map((row) => (holds(row) ? { ...row, c0: rows[0].c0 } : row))
    },
    async merge() {
      const source = rows.map((row, index) => ({ ...row, id: (step.pick + index * 3) % model.nextId }))
      const gone = { id: (step.pick + 1) % model.nextId, deleted: true }
      await table.merge([...input(source), gone], { key: ['id'], deleteWhen: (row) => row.deleted === true })
      return [...new Map([...model.rows, ...source].map((row) => [row.id, row])).values()].filter(
        ({ id }) => id !== gone.id,
      )
    },
    async optimize() {
      await table.optimize(step.pick % 2 ? { zOrderBy: ['id'] } : {})
      return model.rows
    },
    async restore() {
      const [version, then] = [...versions][step.pick % versions.size]
      await table.restore({ version })
      return then
    },
    async checkpoint() {
      await table.checkpoint()
      return model.rows
    },
  }
  model.rows = await commands[step.kind]()
  versions.set((await table.describe()).version, model.rows)
}

const COMMANDS = [
  'append',
  'append',
  'overwrite',
  'overwriteWhere',
  'delete',
  'update',
  'merge',
  'optimize',
  'restore',
  'checkpoint',
]
const FEATURES = {
  'default tables': {},
  'a change feed': { 'delta.enableChangeDataFeed': 'true' },
  'deletion vectors and a change feed': { 'delta.enableDeletionVectors': 'true', 'delta.enableChangeDataFeed': 'true' },
  'column mapping and struct statistics': {
    'delta.columnMapping.mode': 'name',
    'delta.checkpoint.writeStatsAsStruct': 'true',
    'delta.checkpoint.writeStatsAsJson': 'false',
  },
}

describe.skipIf(!haveDeltaRs())(`agreement with delta-rs (seed ${seed})`, { timeout: 6000 * numRuns }, () => {
  test.each(Object.entries(FEATURES))('it reads what every command writes: %s', async (name, properties) => {
    const property = fc.asyncProperty(
      scenarios(COMMANDS, (type) => type !== 'binary'),
      async (scenario) => {
        const location = tempFolder()
        const table = await DeltaTable.create(location, {
          schema: scenario.schema,
          partitionBy: scenario.partitionBy,
          properties,
        })
        const model = new Model(scenario)
        const versions = new Map([[0, []]])
        for (const step of [{ ...scenario.steps[0], kind: 'append' }, ...scenario.steps]) {
          await runOurs(table, model, step, versions)
          model.expectRows(await scanAsJson(location), `we, after ${step.kind}`)
          model.expectRows(await readWithDeltaRs(location), `delta-rs, after ${step.kind}`)
          const { ours, theirs, holds } = model.filter({ ...step, pick: step.pick + 1 })
          expect(idsOf(await table.toArray(ours)), `we, ${theirs}`).toEqual(idsOf(model.rows.filter(holds)))
          expect(idsOf(await readWithDeltaRs(location, { where: theirs })), `delta-rs, ${theirs}`).toEqual(
            idsOf(model.rows.filter(holds)),
          )
        }
        const [version, then] = [...versions][versions.size >> 1]
        expect(comparable(await readWithDeltaRs(location, { version }), model.schema)).toEqual(
          comparable(then, model.schema),
        )
        if (properties['delta.enableChangeDataFeed']) {
          const expected = comparable(model.rows, model.schema)
          expect(replayed(await streamAsJson(await readChanges(await openLog(location))), model.schema)).toEqual(
            expected,
          )
          if (name === 'a change feed')
            expect(replayed(await askDeltaRs({ op: 'changes', location, first: 0 }), model.schema)).toEqual(expected)
        }
        await table.vacuum({ retentionHours: 0, force: true })
        model.expectRows(await readWithDeltaRs(location), 'delta-rs, after vacuum')
      },
    )
    await fc.assert(property, { seed: seed + name.length, numRuns, endOnFailure: true })
  })

  test('both write to one table in turn', async () => {
    const kinds = ['append', 'append', 'delete', 'optimize', 'checkpoint']
    const property = fc.asyncProperty(
      // As partition values, delta-rs misspells negative decimals, and gives a double too many digits for a folder.
      // It also rounds the largest decimals up in its statistics, and then cannot parse those.
      scenarios(kinds, (type) => !/^(binary|decimal|double)/.test(type), false),
      async (scenario) => {
        const { schema, partitionBy, steps } = scenario
        // delta-rs cannot write a partition whose folder name outgrows the file system's limit.
        for (const { name } of schema.fields.filter(
          (each) => each.type === 'string' && partitionBy.includes(each.name),
        )) {
          for (const row of steps.flatMap(({ rows }) => rows)) row[name] &&= [...row[name]].slice(0, 12).join('')
        }
        const location = tempFolder()
        const model = new Model(scenario)
        const write = async ({ rows, pick }) => {
          const added = model.fresh(rows)
          const compression = ['SNAPPY', 'ZSTD', 'GZIP', 'LZ4_RAW', 'BROTLI', 'UNCOMPRESSED'][pick % 6]
          await askDeltaRs({ op: 'write', location, rows: added, schema, partition_by: partitionBy, compression })
          model.rows = [...model.rows, ...added]
        }
        await write(steps[0])
        const table = await DeltaTable.open(location)
        for (const [turn, step] of steps.entries()) {
          if (turn % 2 === 0) await runOurs(table, model, step, new Map())
          else if (step.kind === 'append') await write(step)
          else if (step.kind !== 'delete') await askDeltaRs({ op: step.kind, location })
          else {
            await askDeltaRs({ op: 'delete', location, where: `id % 3 = ${step.pick % 3}` })
            model.rows = model.rows.filter(({ id }) => id % 3 !== step.pick % 3)
          }
          model.expectRows(await scanAsJson(location), `we, after turn ${turn}, ${step.kind}`)
          const { ours, theirs, holds } = model.filter({ ...step, pick: step.pick + 1 })
          expect(idsOf(await table.toArray(ours)), `we, ${theirs}`).toEqual(idsOf(model.rows.filter(holds)))
        }
        model.expectRows(await readWithDeltaRs(location), 'delta-rs')
      },
    )
    await fc.assert(property, { seed, numRuns: numRuns * 2, endOnFailure: true })
  })
})
