import type { Lateness } from '../definitions/windows.ts'
import { asMillraceError, type MillraceError } from '../errors.ts'
import type { AddressedRecord } from '../produce/destination.ts'
import type { TaskTable } from '../task/task-table.ts'

/** What one run of a handler has done. It is the run's own until the handler succeeds. */
export class Effects {
  // Only declared, as in Run: every record would pay for field initializers.
  declare live: boolean
  /** The key's id in the group's state. */
  declare readonly id: string
  /** Whether the key's entry in the group table is changed. */
  declare changed: boolean
  /** When `changed`: the new value, or undefined for a delete. */
  declare packed: string | undefined
  /** Changes to the other keyspaces. */
  declare writes: Map<TaskTable, Map<string, string | undefined>> | undefined
  declare records: AddressedRecord[] | undefined
  /** The default timestamp of the run's outputs, where that is not its own. */
  declare outputTime: number | undefined
  /** The time of the earliest event-time timer that the run set. */
  declare eventDueAt: number
  /** What the run was too late for: one entry for each name. */
  declare lateness: readonly Lateness[] | undefined
  /** Those of the key's last run, while they are yet to be applied. */
  declare earlier: Effects | undefined
  /** State could not be read. That is no fault of the record, so neither a `catch` nor the error policy may hide it. */
  declare fault: MillraceError | undefined

  constructor(id: string) {
    this.id = id
    this.live = true
    this.changed = false
    this.packed = undefined
    this.writes = undefined
    this.records = undefined
    this.outputTime = undefined
    this.eventDueAt = Number.POSITIVE_INFINITY
    this.lateness = undefined
    this.earlier = undefined
    this.fault = undefined
  }

  write(record: AddressedRecord): void {
    if (this.records === undefined) this.records = [record]
    else this.records.push(record)
  }

  /** The key's entry in the group table, as this run sees it. */
  entry(table: TaskTable): string | undefined {
    for (let effects: Effects | undefined = this; effects !== undefined; effects = effects.earlier) {
      if (effects.changed) return effects.packed
    }
    return table.get(this.id)
  }

  /** An entry of another keyspace, as this run sees it. Only runs of this key may write that entry. */
  read(table: TaskTable, id: string): string | undefined {
    for (let effects: Effects | undefined = this; effects !== undefined; effects = effects.earlier) {
      const written = effects.writes?.get(table)
      if (written?.has(id)) return written.get(id)
    }
    try {
      return table.get(id)
    } catch (error) {
      throw this.failed(error)
    }
  }

  /** Undefined deletes. Throws RECORD_TOO_LARGE. */
  put(table: TaskTable, id: string, packed: string | undefined): void {
    table.checkSize(id, packed)
    this.writes ??= new Map()
    const written = this.writes.get(table) ?? new Map<string, string | undefined>()
    this.writes.set(table, written.set(id, packed))
  }

  /** Makes whatever `read` throws a fault of the state. */
  guard<T>(read: () => T): T {
    try {
      return read()
    } catch (error) {
      throw this.failed(error)
    }
  }

  failed(error: unknown): MillraceError {
    this.fault ??= asMillraceError(error)
    return this.fault
  }
}
