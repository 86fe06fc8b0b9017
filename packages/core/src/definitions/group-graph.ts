import { type Codec, isCodec } from '../codecs/codec.ts'
import { nullable } from '../codecs/nullable.ts'
import { bytes, string } from '../codecs/primitives.ts'
import { MillraceError } from '../errors.ts'
import type { Context, Handler } from './context.ts'
import type { GroupOptions } from './group-options.ts'
import { type Partitioner, partitionerName } from './partitioners.ts'
import { type AnyStream, type AnyTable, type AnyTopic, isTable, stream, table } from './topic.ts'

export type AnyHandler = Handler<Context, unknown>

export interface Input {
  readonly stream: AnyStream
  readonly handler: AnyHandler
}

/** A group with every topic and default worked out, and its types forgotten. */
export interface GroupGraph {
  readonly name: string
  readonly options: GroupOptions
  readonly inputs: readonly Input[]
  readonly loopHandler: AnyHandler | undefined
  readonly key: Codec<unknown>
  readonly table: AnyTable | undefined
  readonly loop: AnyStream | undefined
  readonly deadLetters: AnyStream | undefined
  readonly joins: readonly AnyTable[]
  readonly lookups: readonly AnyTable[]
  readonly outputs: readonly AnyTopic[]
}

export function invalidGroup(name: string, problem: string): MillraceError {
  return new MillraceError('INVALID_DEFINITION', `group ${name}: ${problem}`, { group: name })
}

/** Codecs cannot be compared, but keys of different formats are never the same keys. */
export const keyFormatName = (key: Codec<unknown>): string => key.describe?.().format ?? 'custom'

export function buildGraph(
  name: string,
  options: GroupOptions,
  inputs: readonly Input[],
  loopHandler: AnyHandler | undefined,
): GroupGraph {
  const model = isTable(options.table) ? options.table : (inputs[0]?.stream ?? options.joins?.[0])
  const key: Codec<unknown> = options.key ?? model?.key ?? string
  const partitioner = options.partitioner ?? model?.partitioner ?? 'murmur2'
  if (key.nullable && (options.table || options.loop || options.joins?.length)) {
    throw invalidGroup(name, 'a table, loop or join needs a key on every record. Re-key the input in another group.')
  }
  const rawBytes = nullable(bytes)
  const graph: GroupGraph = {
    name,
    options,
    inputs,
    loopHandler,
    key,
    table: isCodec(options.table) ? table(`${name}-table`, options.table, { key, partitioner }) : options.table,
    loop: options.loop && stream(`${name}-loop`, options.loop, { key, partitioner }),
    deadLetters:
      options.onError === 'dead-letter'
        ? stream(options.deadLetterTopic ?? `${name}-dead-letters`, rawBytes, {
            key: rawBytes,
            partitioner,
            settings: { 'retention.ms': -1 },
          })
        : undefined,
    joins: [...(options.joins ?? [])],
    lookups: [...(options.lookups ?? [])],
    outputs: [...(options.outputs ?? [])],
  }
  checkSharedKey(graph, partitioner)
  checkEdges(graph)
  return Object.freeze(graph)
}

function checkSharedKey(graph: GroupGraph, partitioner: Partitioner): void {
  const topics = [...graph.inputs.map((input) => input.stream), ...graph.joins, ...(graph.table ? [graph.table] : [])]
  for (const topic of topics) {
    if (keyFormatName(topic.key) !== keyFormatName(graph.key) || !topic.key.nullable !== !graph.key.nullable) {
      const describe = (key: Codec<unknown>) => `${key.nullable ? 'nullable ' : ''}${keyFormatName(key)}`
      throw invalidGroup(
        graph.name,
        `${topic.name} has ${describe(topic.key)} keys, but the group has ${describe(graph.key)} keys. Its inputs, joins and table must share one key codec.`,
      )
    }
    if (topic.partitioner !== partitioner) {
      throw invalidGroup(
        graph.name,
        `${topic.name} uses ${partitionerName(topic.partitioner)}, but the group uses ${partitionerName(partitioner)}. Its inputs, joins and table must share one partitioner.`,
      )
    }
  }
}

function checkEdges({ name, options, inputs, table, loop, deadLetters, joins, lookups, outputs }: GroupGraph): void {
  const streams = inputs.map((input) => input.stream)
  for (const [edge, topics] of Object.entries({ inputs: streams, joins, lookups, outputs })) {
    const twice = topics.find((topic, index) => topics.findIndex((other) => other.name === topic.name) !== index)
    if (twice) throw invalidGroup(name, `${twice.name} is among its ${edge} twice. Name it once.`)
  }
  const among = (topics: readonly AnyTopic[], own?: AnyTopic) => topics.some((topic) => topic.name === own?.name)
  if (among([...outputs, ...joins], table)) {
    throw invalidGroup(name, `${table?.name} is its own table. Use ctx.value() and ctx.setValue() for that.`)
  }
  if (among([...outputs, ...streams], loop)) {
    throw invalidGroup(name, `${loop?.name} is its own loop. Use ctx.loopback() and .onLoop() for that.`)
  }
  if (among(streams, deadLetters)) {
    throw invalidGroup(name, `it reads ${deadLetters?.name}, where its own failed records would circle for ever.`)
  }
  if (options.deadLetterTopic !== undefined && !deadLetters) {
    throw invalidGroup(name, `deadLetterTopic is set, but onError is not "dead-letter". Set both or neither.`)
  }
}
