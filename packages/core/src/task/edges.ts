import type { Runtime } from '../app/runtime.ts'
import { KeyFormat } from '../codecs/key-format.ts'
import { ValueFormat } from '../codecs/value-format.ts'
import type { AnyHandler, GroupGraph, Input } from '../definitions/group-graph.ts'
import { type Place, placeWith } from '../definitions/partitioners.ts'
import type { AnyStream, AnyTopic } from '../definitions/topic.ts'
import { Destination } from '../produce/destination.ts'
import { TableFormat } from '../tables/table-format.ts'
import { TableReader } from '../tables/table-reader.ts'

export interface BoundInput {
  readonly stream: AnyStream
  readonly keys: KeyFormat<unknown>
  readonly values: ValueFormat<unknown>
  readonly handler: AnyHandler
  /** Set where a key in the wrong partition would miss its state. */
  readonly place: Place | undefined
}

/** A group's edges, bound to a started app. All of its tasks share them. */
export interface GroupEdges {
  readonly group: string
  readonly partitions: number
  /** In the order of `consumedInputs`. */
  readonly inputs: readonly BoundInput[]
  readonly outputs: ReadonlyMap<string, Destination>
  readonly lookups: ReadonlyMap<string, TableReader>
  readonly loop: Destination | undefined
  readonly changelog: Destination | undefined
  readonly deadLetters: Destination | undefined
}

/** The inputs, and then the loop. */
export function consumedInputs({ inputs, loop, loopHandler }: GroupGraph): Input[] {
  return loop && loopHandler ? [...inputs, { stream: loop, handler: loopHandler }] : [...inputs]
}

export function bindEdges(graph: GroupGraph, runtime: Runtime, partitions: number): GroupEdges {
  const destination = (topic: AnyTopic) => new Destination(topic, runtime.topic(topic.name))
  const keyed = graph.table !== undefined || graph.joins.length > 0
  return {
    group: graph.name,
    partitions,
    inputs: consumedInputs(graph).map(({ stream, handler }) => ({
      stream,
      handler,
      keys: new KeyFormat(stream.name, stream.key),
      values: new ValueFormat(stream.name, stream.value),
      place: keyed ? placeWith(stream.partitioner) : undefined,
    })),
    outputs: new Map(graph.outputs.map((output) => [output.name, destination(output)])),
    lookups: new Map(
      graph.lookups.map((table) => [
        table.name,
        new TableReader(runtime.wholeTable(table.name), new TableFormat(table), runtime.cacheBudget),
      ]),
    ),
    loop: graph.loop && destination(graph.loop),
    changelog: graph.table && destination(graph.table),
    deadLetters: graph.deadLetters && destination(graph.deadLetters),
  }
}
