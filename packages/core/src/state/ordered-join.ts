import type { Codec } from '../codecs/codec.ts'
import type { GroupGraph } from '../definitions/group-graph.ts'
import type { AnyTable } from '../definitions/topic.ts'
import { TableFormat } from '../tables/table-format.ts'
import type { Effects } from './effects.ts'
import type { TaskState } from './task-state.ts'

/** The joined tables that a task reads as inputs, in order of time, in place of following a copy. */
export const orderedJoins = ({ options, joins }: GroupGraph): readonly AnyTable[] =>
  options.time?.orderJoins ? joins : []

export const copiedJoins = ({ options, joins }: GroupGraph): readonly AnyTable[] =>
  options.time?.orderJoins ? [] : joins

export const joinLogName = (group: string, table: string): string => `${group}-join-${table}`

/** The changelog of what a task has taken of a joined table, which that table's own topic may have compacted away. */
export function joinLog(graph: GroupGraph, table: AnyTable): AnyTable {
  return {
    ...table,
    name: joinLogName(graph.name, table.name),
    key: graph.key,
    value: readOnly(table.value, table.name),
    settings: {},
    onUpdate: undefined,
  }
}

/** Values are copied as bytes, so no schema is registered for them. */
function readOnly(codec: Codec<unknown>, topic: string): Codec<unknown> {
  return {
    encode: (value) => codec.encode(value),
    decode: (bytes) => codec.decode(bytes),
    needs: codec.needs?.bind(codec),
    prepare: async (request) => (await codec.prepare?.({ ...request, topic, writes: false })) ?? undefined,
  }
}

/** Reads a joined table's entries out of its keyspace. */
export class OrderedJoin {
  readonly #topic: string
  readonly #format: TableFormat

  constructor(group: string, table: AnyTable) {
    this.#topic = joinLogName(group, table.name)
    this.#format = new TableFormat(table)
  }

  read(state: TaskState, effects: Effects): unknown {
    const packed = effects.read(state.keyspace(this.#topic), effects.id)
    if (packed === undefined) return undefined
    return effects.guard(() => this.#format.fromBytes(effects.id, Buffer.from(packed, 'latin1')))
  }
}
