import { MillraceError, messageOf, type RecordCursor } from '#core'
import type { StructType } from '#delta'
import { fieldIndex, type Snapshot, typeName } from '#delta/internal'
import { hasOutsideCause } from '../dead-letters/causes.ts'
import { sinkFailed } from '../errors.ts'
import type { SinkParts } from '../mode.ts'
import { readsEveryRecord } from '../options/mirror.ts'
import { eachRecord, type Pace } from '../pace.ts'
import type { Cut } from '../partition.ts'
import { KEY_COLUMN } from '../rows/names.ts'
import { columnsOf } from '../rows/shaper.ts'
import { UNROUNDED, withUnrounded } from '../rows/unrounded.ts'
import { addsFields, INFERRED, isPending, keyColumnsOf, keyColumnsProperty, PENDING } from './properties.ts'
import { Proposal, rowsToWrite } from './proposal.ts'

type Visit = (cursor: RecordCursor) => void

/** How often columns are chosen again without the records that did not fit them. */
const MAX_ROUNDS = 4

/**
 * Creates the table for these records, or changes it as far as the sink may: it adds columns, and names the key columns
 * of an empty mirror. False when that would change nothing.
 *
 * A type is for ever, so only records that will be written choose one. With dead letters the bad ones are passed over.
 * Without them the first is thrown, and the columns are left to be declared.
 */
export async function fitTable(
  parts: SinkParts,
  snapshot: Snapshot | undefined,
  cuts: readonly Cut[],
  pace: Pace,
): Promise<boolean> {
  const { spec, host, target } = parts
  const followed = await spec.follows?.()
  if (spec.follows && !followed && !snapshot) throw sinkFailed(spec, 'the table that gives it its columns is missing.')
  const planned = target.planned(snapshot, followed)
  const infers = addsFields(spec, snapshot?.definition)
  const choosesKey = spec.mode === 'mirror' && (snapshot === undefined || snapshot.files().length === 0)

  const fitting = new Fitting(parts, snapshot, planned, choosesKey)
  const proposal =
    infers || choosesKey ? await fitting.propose(await recordsThatCount(parts, cuts, pace)) : fitting.blank()
  const { schema, properties } = fitting.changeFor(proposal)
  if (schema === snapshot?.schema && Object.keys(properties).length === 0) return false

  await target.define(snapshot, schema, properties)
  if (fieldIndex(planned, UNROUNDED) < 0 && fieldIndex(schema, UNROUNDED) >= 0) {
    host.runtime.logger.warn(
      { sink: spec.name, column: UNROUNDED },
      `A number has more digits than its inferred column holds. Such numbers are rounded there, and kept whole in the column "${UNROUNDED}". Declare decimal columns to sum them exactly.`,
    )
  }
  for (const column of spec.partitionBy ?? []) {
    if (fieldIndex(proposal.found, column) >= 0) continue
    host.runtime.logger.warn(
      { sink: spec.name, column },
      `No record so far has a value for the partition column "${column}", so it is a string. Check its spelling, or declare a schema.`,
    )
  }
  return true
}

class Fitting {
  readonly #parts: SinkParts
  readonly #snapshot: Snapshot | undefined
  readonly #planned: StructType
  readonly #choosesKey: boolean
  readonly #checks = new Map<string, Visit>()

  constructor(parts: SinkParts, snapshot: Snapshot | undefined, planned: StructType, choosesKey: boolean) {
    this.#parts = parts
    this.#snapshot = snapshot
    this.#planned = planned
    this.#choosesKey = choosesKey
  }

  blank(): Proposal {
    return new Proposal(this.#parts, this.#snapshot, this.#planned)
  }

  async propose(each: (visit: Visit) => Promise<void>): Promise<Proposal> {
    const placeOf = ({ fetched, offset }: RecordCursor) => `${fetched.partition} ${offset}`
    const misfits = new Set<string>()
    let proposal = this.blank()
    for (let round = 1; ; round++) {
      const skipped = new Set(misfits)
      const isLeft = (cursor: RecordCursor) => skipped.size === 0 || !skipped.has(placeOf(cursor))
      await each((cursor) => {
        if (isLeft(cursor) && !this.#passes(cursor, (record) => proposal.add(record))) skipped.add(placeOf(cursor))
      })
      if (round > MAX_ROUNDS || !this.#asksForMore(proposal)) break
      const before = misfits.size
      const check = this.#checkFor(proposal)
      await each((cursor) => {
        if (isLeft(cursor) && !this.#passes(cursor, check)) misfits.add(placeOf(cursor))
      })
      if (misfits.size === before) break
      proposal = this.blank()
    }
    if (misfits.size === 0 || proposal.found !== this.#planned) return proposal
    // Records can spoil each other's columns. One that fits by itself must not be taken for bad.
    let sound: Proposal | undefined
    await each((cursor) => {
      if (sound || !misfits.has(placeOf(cursor))) return
      const alone = this.blank()
      if (!this.#passes(cursor, (record) => alone.add(record)) || alone.found === this.#planned) return
      if (this.#passes(cursor, this.#checkFor(alone))) sound = alone
    })
    return sound ?? proposal
  }

  changeFor(proposal: Proposal): { schema: StructType; properties: Record<string, string> } {
    const { spec } = this.#parts
    const table = this.#snapshot?.definition
    const keyColumns = this.#choosesKey ? [...proposal.keyNames] : []
    const known = table ? keyColumnsOf(table) : [KEY_COLUMN]
    const properties = {
      ...(keyColumns.some((name) => !known.includes(name)) && keyColumnsProperty(keyColumns)),
      ...(!table && !proposal.hasRows && !spec.schema && spec.schemaMode === 'validate' && PENDING),
      ...(table && proposal.hasRows && isPending(table) && INFERRED),
    }
    return { schema: proposal.complete(keyColumns), properties }
  }

  #asksForMore(proposal: Proposal): boolean {
    const { schema, properties } = this.changeFor(proposal)
    return schema !== this.#planned || Object.keys(properties).length > 0
  }

  /** Throws for a record that would not fit the table as proposed. */
  #checkFor(proposal: Proposal): Visit {
    const { schema, properties } = this.changeFor(proposal)
    const identity = typeName(schema)
    const check = this.#checks.get(identity) ?? this.#newCheck(schema, properties)
    if (this.#checks.size < 100) this.#checks.set(identity, check)
    return check
  }

  #newCheck(proposed: StructType, properties: Record<string, string>): Visit {
    const { spec, shaper, target } = this.#parts
    // Whether a new column rounds is known only once it has its type, so a second change adds the place for digits.
    const schema = addsFields(spec, this.#snapshot?.definition) ? withUnrounded(proposed) : proposed
    const columns = columnsOf(schema)
    const encode = shaper.rowEncoderFor(target.definitionWith(this.#snapshot, schema, properties))
    return (cursor) => {
      for (const row of rowsToWrite(this.#parts, cursor, columns)) encode(row, cursor)
    }
  }

  #passes(cursor: RecordCursor, visit: Visit): boolean {
    const { spec, shaper } = this.#parts
    try {
      visit(cursor)
      return true
    } catch (error) {
      if (spec.deadLetters && !hasOutsideCause(error)) return false
      throw error instanceof MillraceError ? error : shaper.blame(cursor, error, messageOf(error))
    }
  }
}

/** Gives a way to visit the records that reach the table: in most mirrors, only the last of each key. */
async function recordsThatCount({ spec, shaper }: SinkParts, cuts: readonly Cut[], pace: Pace) {
  const lastOffsets = new Map<Cut, ReadonlySet<number>>()
  for (const cut of spec.mode === 'mirror' && !readsEveryRecord(spec) ? cuts : []) {
    const latest = new Map<string, number>()
    await eachRecord(cut.records, pace, (cursor) => latest.set(shaper.canonicalKey(cursor), cursor.offset))
    lastOffsets.set(cut, new Set(latest.values()))
  }
  return async (visit: Visit): Promise<void> => {
    for (const cut of cuts) {
      const offsets = lastOffsets.get(cut)
      await eachRecord(cut.records, pace, (cursor) => {
        if (offsets?.has(cursor.offset) ?? true) visit(cursor)
      })
    }
  }
}
