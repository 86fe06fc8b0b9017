import type { Codec } from '../codecs/codec.ts'
import type { GroupGraph } from '../definitions/group-graph.ts'
import type { AnyTable } from '../definitions/topic.ts'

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

/** Values are copied as they are, so no schema is registered for them. */
function readOnly(codec: Codec<unknown>, topic: string): Codec<unknown> {
  const { prepare, needs } = codec
  if (prepare === undefined) return codec
  return {
    encode: (value) => codec.encode(value),
    decode: (bytes) => codec.decode(bytes),
    needs: needs?.bind(codec),
    prepare: (request) => prepare.call(codec, { ...request, topic, writes: false }),
  }
}
