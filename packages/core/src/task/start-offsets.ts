import type { Runtime } from '../app/runtime.ts'
import type { GroupGraph } from '../definitions/group-graph.ts'
import { MillraceError } from '../errors.ts'
import type { TopicPartition } from '../log/log.ts'
import type { Keyspace } from '../store/store.ts'
import { at } from '../util/numbers.ts'

export interface StartRequest {
  readonly inputs: readonly TopicPartition[]
  readonly committed: readonly (number | undefined)[]
  /** The task's table, restored. */
  readonly table: Keyspace | undefined
}

/** Where a task starts: at its committed offsets, and at the earliest where it has none, unless that would replay. */
export async function startOffsets(
  runtime: Runtime,
  graph: GroupGraph,
  { inputs, committed, table }: StartRequest,
  signal: AbortSignal,
): Promise<number[]> {
  if (committed.every((offset) => offset !== undefined)) return [...committed]
  const earliest = await runtime.log.startOffsets(inputs, signal)
  const expired = committed.every((offset) => offset === undefined) && table !== undefined && !(await table.isEmpty())
  if (!expired) return committed.map((offset, input) => offset ?? at(earliest, input))

  const { name: group, options } = graph
  const { partition } = at(inputs, 0)
  const topic = graph.table?.name
  const problem = `${topic} partition ${partition} holds state, but group ${group} has no committed offsets for it`
  const { offsetReset = 'error' } = options
  if (offsetReset === 'error') {
    throw new MillraceError(
      'OFFSETS_MISSING',
      `${problem}: they expired or were deleted. Starting over would count records twice. Set the group's offsets, or choose offsetReset: 'earliest' or 'latest'.`,
      { group, topic, partition },
    )
  }
  runtime.logger.warn({ group, topic, partition }, `${problem}. Starting at the ${offsetReset} offsets`)
  if (offsetReset === 'earliest') return earliest
  const latest = await runtime.log.highWatermarks(inputs, signal)
  // What is left in the loop is the group's own unfinished work.
  return inputs.map((input, index) => at(input.topic === graph.loop?.name ? earliest : latest, index))
}
