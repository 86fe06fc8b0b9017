import type { WindowSpan } from '../definitions/windows.ts'
import type { Effects } from '../state/effects.ts'
import type { TaskScope } from '../task/record-context.ts'
import type { TaskTable } from '../task/task-table.ts'
import { pack, readValue } from './entries.ts'
import type { WindowPlan } from './plan.ts'
import { windowId } from './window-key.ts'

/** The values of one task's windows of one name. One that is pending is newer than that in the results. */
export class WindowStore {
  readonly #results: TaskTable
  readonly #pending: TaskTable
  readonly #written: TaskTable

  constructor({ results, pending, options }: WindowPlan, { state }: TaskScope) {
    this.#results = state.keyspace(results.name)
    this.#pending = state.keyspace(pending.name)
    this.#written = options.emit === 'close' ? this.#pending : this.#results
  }

  get(effects: Effects, id: string): unknown {
    return readValue(effects, effects.read(this.#pending, id) === undefined ? this.#results : this.#pending, id)
  }

  resultBytes(effects: Effects, id: string): Buffer | null {
    const packed = effects.read(this.#results, id)
    return packed === undefined ? null : Buffer.from(this.#results.format.values.unpack(packed))
  }

  /** Throws all that `set` could, so that a record changes all of its windows or none. */
  pack(id: string, value: unknown): string {
    const packed = pack(this.#written, value)
    this.#results.checkSize(id, packed)
    return packed
  }

  set(effects: Effects, id: string, packed: string): void {
    effects.put(this.#written, id, packed)
    if (this.#written !== this.#pending) remove(effects, this.#pending, id)
  }

  delete(effects: Effects, span: WindowSpan): void {
    const id = windowId(effects.id, span)
    remove(effects, this.#pending, id)
    remove(effects, this.#results, id)
  }

  /** Moves a pending value to the results. */
  publish(effects: Effects, id: string): void {
    if (effects.read(this.#pending, id) === undefined) return
    // Encoded anew, because a codec may give each topic's values their own schema id.
    effects.put(this.#results, id, pack(this.#results, readValue(effects, this.#pending, id)))
    effects.put(this.#pending, id, undefined)
  }
}

function remove(effects: Effects, table: TaskTable, id: string): void {
  if (effects.read(table, id) !== undefined) effects.put(table, id, undefined)
}
