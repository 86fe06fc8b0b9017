import { types } from 'node:util'
import type { Codec } from '../codecs/codec.ts'
import { checkOptions, isObject } from '../util/options.ts'
import { preview } from '../util/preview.ts'
import type { Context, Edges, Handler } from './context.ts'
import { type AnyHandler, buildGraph, type GroupGraph, invalidGroup } from './group-graph.ts'
import { type GroupOptions, groupRules, retryRules } from './group-options.ts'
import {
  type AnyStream,
  type AnyTable,
  checkName,
  isStream,
  isTable,
  type KeyOf,
  type Stream,
  type Table,
  type ValueOf,
} from './topic.ts'

type ItemOf<List> = List extends readonly (infer Item)[] ? Item : never
type Option<O, Name extends keyof GroupOptions> = O extends { readonly [N in Name]: infer Given } ? Given : never
type Decoded<C> = C extends Codec<infer T> ? T : ValueOf<C>

/** The key type that the options fix, or `never` while the first input has yet to. */
type DeclaredKey<O> = Decoded<Option<O, 'key'>> | KeyOf<Option<O, 'table'>>
type Settled<K, Otherwise> = [K] extends [never] ? Otherwise : K

interface EdgesOf<O, K> extends Edges {
  readonly key: K
  readonly value: Decoded<Option<O, 'table'>>
  readonly loop: Decoded<Option<O, 'loop'>>
  readonly join: ItemOf<Option<O, 'joins'>>
  readonly lookup: ItemOf<Option<O, 'lookups'>>
  readonly output: ItemOf<Option<O, 'outputs'>>
}

type TableOf<Name extends string, Given, K> = [Given] extends [never]
  ? undefined
  : [Given] extends [AnyTable]
    ? Given
    : Table<Decoded<Given>, K, `${Name}-table`>

type RawBytes = Uint8Array | null

/** A processor group: its edges and handlers. Each method gives a new definition and leaves this one as it is. */
export interface Group<Name extends string = string, O = GroupOptions, K = string> {
  readonly kind: 'group'
  readonly name: Name
  /** The group table, for views, sinks and other groups. */
  readonly table: TableOf<Name, Option<O, 'table'>, Settled<K, string>>
  /** Where `onError: 'dead-letter'` puts records. */
  readonly deadLetters: O extends { readonly onError: 'dead-letter' } ? Stream<RawBytes, RawBytes> : undefined

  /** Handles a stream, or several with one handler. */
  on<S extends Stream<unknown, Settled<K, unknown>>>(
    streams: S | readonly S[],
    handler: Handler<Context<EdgesOf<O, Settled<K, KeyOf<S>>>>, ValueOf<S>>,
  ): Group<Name, O, Settled<K, KeyOf<S>>>
  /** Handles what `ctx.loopback` sent. */
  onLoop(
    this: O extends { readonly loop: object } ? unknown : 'This group declares no loop',
    handler: Handler<Context<EdgesOf<O, Settled<K, string>>>, Decoded<Option<O, 'loop'>>>,
  ): Group<Name, O, K>
}

/** Any group, whatever its edges. */
export interface AnyGroup {
  readonly kind: 'group'
  readonly name: string
}

/** The context of a group's handlers, for one that is written in another file. */
export type ContextOf<G> = G extends Group<string, infer O, infer K> ? Context<EdgesOf<O, Settled<K, string>>> : never

export function group<Name extends string, const O extends GroupOptions = Record<never, never>>(
  name: Name,
  options?: O & Record<Exclude<keyof O, keyof GroupOptions>, never>,
): Group<Name, O, DeclaredKey<O>> {
  // Leaves room for the longest suffix, "-dead-letters".
  checkName('group', name, 236)
  const given: GroupOptions = options ?? {}
  checkOptions(`group ${name}`, given, groupRules, 'INVALID_DEFINITION')
  if (given.retry) {
    checkOptions(`group ${name}, retry`, given.retry, retryRules, 'INVALID_DEFINITION')
    if (given.retry.attempts === undefined) throw invalidGroup(name, 'retry needs attempts, such as { attempts: 5 }.')
  }
  return defineGroup(buildGraph(name, { ...given }, [], undefined)) as Group<Name, O, DeclaredKey<O>>
}

const graphKey = Symbol('millrace.groupGraph')

export function graphOf(value: unknown): GroupGraph | undefined {
  return isObject(value) ? (value as { [graphKey]?: GroupGraph })[graphKey] : undefined
}

function defineGroup(graph: GroupGraph): AnyGroup {
  const { name, options, inputs, loopHandler } = graph
  const checkHandler = (handler: unknown): void => {
    if (typeof handler !== 'function') throw invalidGroup(name, `a handler is a function, not ${preview(handler)}.`)
    if (types.isGeneratorFunction(handler)) throw invalidGroup(name, 'a generator would never run. Use ctx.emit().')
  }
  return Object.freeze({
    kind: 'group',
    name,
    table: graph.table,
    deadLetters: graph.deadLetters,
    [graphKey]: graph,
    on(streams: AnyStream | readonly AnyStream[], handler: AnyHandler) {
      const added = [streams].flat()
      const table = added.find((topic): boolean => isTable(topic))
      if (table) {
        const instead = `stream('${table.name}', codec.nullable(...))`
        throw invalidGroup(
          name,
          `.on() takes streams. To handle the changes of table ${table.name}, give it ${instead}.`,
        )
      }
      if (added.length === 0 || !added.every(isStream)) {
        throw invalidGroup(name, `.on() takes stream(...) definitions, but got ${preview(streams)}.`)
      }
      checkHandler(handler)
      const all = [...inputs, ...added.map((stream) => ({ stream, handler }))]
      return defineGroup(buildGraph(name, options, all, loopHandler))
    },
    onLoop(handler: AnyHandler) {
      if (!graph.loop) throw invalidGroup(name, '.onLoop() needs a loop. Add "loop: codec" to its options.')
      if (loopHandler) throw invalidGroup(name, '.onLoop() is called twice. Call it once.')
      checkHandler(handler)
      return defineGroup(buildGraph(name, options, inputs, handler))
    },
  })
}
