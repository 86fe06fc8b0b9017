import type { Runtime } from '../app/runtime.ts'
import type { GroupGraph } from '../definitions/group-graph.ts'
import { MillraceError } from '../errors.ts'
import type { TopicPartition } from '../log/log.ts'
import type { Lease } from '../log/membership.ts'
import { abortable } from '../util/async.ts'
import { at, upTo } from '../util/numbers.ts'

export interface StartRequest {
  readonly runtime: Runtime
  readonly graph: GroupGraph
  readonly lease: Lease
  /** Those of one task. */
  readonly inputs: readonly TopicPartition[]
  readonly signal: AbortSignal
}

/**
 * Where a task starts: at its committed offsets, and at the earliest where it has none, unless that would replay.
 * The choice is committed before any work, so a changelog that was written to always has offsets, until they expire.
 */
export async function startOffsets(request: StartRequest): Promise<number[]> {
  const { runtime, graph, lease, inputs, signal } = request
  const committed = await runtime.log.committedOffsets(graph.name, inputs, signal)
  if (committed.every((offset) => offset !== undefined)) return committed

  const orphan = committed.every((offset) => offset === undefined) ? await stateWithoutOffsets(request) : undefined
  const fallback = await (orphan ? resetOffsets(request, orphan) : runtime.log.startOffsets(inputs, signal))
  const chosen = inputs.map((input, index) => ({ ...input, offset: committed[index] ?? at(fallback, index) }))
  await abortable(lease.commitOffsets(chosen.filter((_, index) => committed[index] === undefined)), signal)
  return chosen.map(({ offset }) => offset)
}

/** Looks at every partition: one that never had state would otherwise replay its input while the others refuse to. */
async function stateWithoutOffsets(request: StartRequest): Promise<TopicPartition | undefined> {
  const { runtime, graph, inputs, signal } = request
  const topic = graph.table?.name
  if (topic === undefined) return undefined
  const changelogs = upTo(runtime.topic(topic).partitions).map((partition) => ({ topic, partition }))
  const ends = await runtime.log.highWatermarks(changelogs, signal)
  const written = changelogs.filter(({ partition }) => at(ends, partition) > 0)
  const offsets = await Promise.all(
    written.map(({ partition }) => {
      const places = inputs.map((input) => ({ ...input, partition }))
      return runtime.log.committedOffsets(graph.name, places, signal)
    }),
  )
  return written.find((_, index) => at(offsets, index).every((offset) => offset === undefined))
}

async function resetOffsets({ runtime, graph, inputs, signal }: StartRequest, orphan: TopicPartition) {
  const { name: group, options } = graph
  const { offsetReset = 'error' } = options
  const problem = `${orphan.topic} partition ${orphan.partition} has been written to, but group ${group} has no committed offsets for it`
  if (offsetReset === 'error') {
    throw new MillraceError(
      'OFFSETS_MISSING',
      `${problem}: they expired or were deleted. Starting over would count records twice. Set the group's offsets, or choose offsetReset: 'earliest' or 'latest'.`,
      { group, ...orphan },
    )
  }
  runtime.logger.warn({ group, ...orphan }, `${problem}. Starting at the ${offsetReset} offsets`)
  const earliest = await runtime.log.startOffsets(inputs, signal)
  if (offsetReset === 'earliest') return earliest
  const latest = await runtime.log.highWatermarks(inputs, signal)
  // What is left in the loop is the group's own unfinished work.
  return inputs.map((input, index) => at(input.topic === graph.loop?.name ? earliest : latest, index))
}
