import { type GroupGraph, invalidGroup } from '../definitions/group-graph.ts'
import type { AnyTopic } from '../definitions/topic.ts'
import type { TopicUse } from '../topics/topic-use.ts'
import type { WorkerPlan } from '../worker/partition-worker.ts'
import { consumedInputs } from './edges.ts'
import { GroupWorker, isTransactional } from './group-worker.ts'

export function planGroup(graph: GroupGraph): WorkerPlan {
  const { name } = graph
  if (graph.inputs.length === 0) throw invalidGroup(name, 'it has no input. Run the value that .on(...) returns.')
  if (graph.loop && !graph.loopHandler) throw invalidGroup(name, 'it has a loop, but no handler. Add .onLoop(...).')
  return planGraph(graph)
}

/** Also takes a group whose only input is its loop, which another part of the app then writes. */
export function planGraph(graph: GroupGraph): WorkerPlan {
  const { name } = graph
  const user = `group ${name}`
  const uses = (role: TopicUse['role'], topics: readonly (AnyTopic | undefined)[], copartitionSet?: string) =>
    topics.flatMap((definition): TopicUse[] => (definition ? [{ definition, user, role, copartitionSet }] : []))
  const inputs = consumedInputs(graph).map((input) => input.stream)
  const vouchedBy = { group: name, inputs: inputs.map((input) => input.name) }
  return {
    kind: 'group',
    name,
    inputs,
    topics: [
      ...uses('read', [...graph.inputs.map((input) => input.stream), ...graph.joins], user),
      ...uses('changelog', [graph.table], user).map((use) => ({ ...use, vouchedBy })),
      ...uses('loop', [graph.loop], user),
      ...uses('copy', graph.lookups),
      ...uses('write', [...graph.outputs, graph.deadLetters]),
    ],
    transactional: isTransactional(graph),
    offsetReset: graph.options.offsetReset ?? 'error',
    open: async (host) => new GroupWorker(graph, host, await host.runtime.openStore(`groups/${name}`)),
  }
}
