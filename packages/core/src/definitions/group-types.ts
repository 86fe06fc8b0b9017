import type { Codec } from '../codecs/codec.ts'
import type { Context, Edges, Handler } from './context.ts'
import type { GroupOptions } from './group-options.ts'
import type { TimeOptions } from './time.ts'
import type { PayloadsOf, TimerDefinition } from './timers.ts'
import type { AnyTable, KeyOf, Stream, Table, ValueOf } from './topic.ts'
import type { VisitorPayloads, VisitRecord } from './visitors.ts'
import type {
  HistoriesOf,
  JoinedValue,
  Lateness,
  StreamJoinOptions,
  WindowOptions,
  WindowSpan,
  WindowTablesOf,
  WindowValuesOf,
} from './windows.ts'

type ItemOf<List> = List extends readonly (infer Item)[] ? Item : never
type Option<O, Name extends keyof GroupOptions> = O extends { readonly [N in Name]: infer Given } ? Given : never
type Decoded<C> = C extends Codec<infer T> ? T : ValueOf<C>
type Settled<K, Otherwise> = [K] extends [never] ? Otherwise : K
type NamesOf<Given> = [Given] extends [never] ? never : keyof Given & string
type Entry<Given, Name> = Name extends keyof Given ? Given[Name] : never
type Needs<O, Name extends keyof GroupOptions, Otherwise> = [Option<O, Name>] extends [never] ? Otherwise : unknown

type JoinedKey<Joins> = KeyOf<Entry<Entry<Joins, NamesOf<Joins>>, 'left'>>

/** The key type that the options fix, or `never` while the first input has yet to. */
export type DeclaredKey<O> = Settled<
  Decoded<Option<O, 'key'>> | KeyOf<Option<O, 'table'>>,
  JoinedKey<Option<O, 'streamJoins'>>
>

type Unknown<Given, Known> = Record<Exclude<keyof Given, keyof Known>, never>
type UnknownInEach<Entries, Known> = {
  readonly [Name in keyof Entries]: Entries[Name] extends Codec<unknown> ? unknown : Unknown<Entries[Name], Known>
}

type KeyedAlike<Joins> = {
  readonly [Name in keyof Joins]: { readonly right: Stream<unknown, KeyOf<Entry<Joins[Name], 'left'>>> }
}

/** Makes a misspelt option a compile error, also inside another. */
export type OnlyKnown<O> = Unknown<O, GroupOptions> & {
  readonly time?: Unknown<Settled<Option<O, 'time'>, unknown>, TimeOptions>
  readonly timers?: UnknownInEach<Settled<Option<O, 'timers'>, unknown>, TimerDefinition>
  readonly windows?: UnknownInEach<Settled<Option<O, 'windows'>, unknown>, WindowOptions>
  readonly streamJoins?: UnknownInEach<Settled<Option<O, 'streamJoins'>, unknown>, StreamJoinOptions> &
    KeyedAlike<Settled<Option<O, 'streamJoins'>, unknown>>
}

interface EdgesOf<O, K> extends Edges {
  readonly key: K
  readonly value: Decoded<Option<O, 'table'>>
  readonly loop: Decoded<Option<O, 'loop'>>
  readonly join: ItemOf<Option<O, 'joins'>>
  readonly lookup: ItemOf<Option<O, 'lookups'>>
  readonly output: ItemOf<Option<O, 'outputs'>>
  readonly timers: PayloadsOf<Option<O, 'timers'>>
  readonly windows: WindowValuesOf<Option<O, 'windows'>>
}

type ContextFor<O, K> = Context<EdgesOf<O, Settled<K, string>>>

type TableOf<Name extends string, Given, K> = [Given] extends [never]
  ? undefined
  : [Given] extends [AnyTable]
    ? Given
    : Table<Decoded<Given>, K, `${Name}-table`>

type RawBytes = Uint8Array | null
type InputWith<K> = Stream<unknown, Settled<K, unknown>> | Table<unknown, Settled<K, unknown>>
/** From a table, `null` is a deleted key. */
type InputValue<T> = ValueOf<T> | (T extends { readonly kind: 'table' } ? null : never)

/** A processor group: its edges and handlers. Each method gives a new definition and leaves this one as it is. */
export interface Group<Name extends string = string, O = GroupOptions, K = string> {
  readonly kind: 'group'
  readonly name: Name
  /** The group table, for views, sinks and other groups. */
  readonly table: TableOf<Name, Option<O, 'table'>, Settled<K, string>>
  /** Where `onError: 'dead-letter'` puts records. */
  readonly deadLetters: O extends { readonly onError: 'dead-letter' } ? Stream<RawBytes, RawBytes> : undefined
  /** The table of each window's results, by name. */
  readonly windows: WindowTablesOf<Name, WindowValuesOf<Option<O, 'windows'>>, Settled<K, string>>
  /** The stream of closed windows, for each window with `history: true`. */
  readonly history: HistoriesOf<Name, Option<O, 'windows'>, Settled<K, string>>
  /** How far each visit has come. */
  readonly visits: O extends { readonly visitors: object } ? Table<VisitRecord> : undefined

  /** Handles a stream or a table's changes, or several with one handler. */
  on<S extends InputWith<K>>(
    inputs: S | readonly S[],
    handler: Handler<Context<EdgesOf<O, Settled<K, KeyOf<S>>>>, InputValue<S>>,
  ): Group<Name, O, Settled<K, KeyOf<S>>>
  /** Handles what `ctx.loopback` sent. */
  onLoop(
    this: Needs<O, 'loop', 'This group declares no loop'>,
    handler: Handler<ContextFor<O, K>, Decoded<Option<O, 'loop'>>>,
  ): Group<Name, O, K>
  /** Handles a key's timer when it is due. */
  onTimer<Timer extends NamesOf<Option<O, 'timers'>>>(
    this: Needs<O, 'timers', 'This group declares no timers'>,
    timer: Timer,
    handler: Handler<ContextFor<O, K>, Entry<PayloadsOf<Option<O, 'timers'>>, Timer>>,
  ): Group<Name, O, K>
  /** Handles each key of the table during `app.visit`. */
  onVisit<Visitor extends NamesOf<Option<O, 'visitors'>>>(
    this: Needs<O, 'visitors', 'This group declares no visitors'>,
    visitor: Visitor,
    handler: Handler<ContextFor<O, K>, Entry<VisitorPayloads<Option<O, 'visitors'>>, Visitor>>,
  ): Group<Name, O, K>
  /** Handles each window's final value, once. `ctx.timestamp` is the window's last millisecond. */
  onWindowClose<Window extends NamesOf<Option<O, 'windows'>>>(
    this: Needs<O, 'windows', 'This group declares no windows'>,
    window: Window,
    handler: (ctx: ContextFor<O, K>, value: ValueOf<Entry<Option<O, 'windows'>, Window>>, span: WindowSpan) => unknown,
  ): Group<Name, O, K>
  /** Handles each pair of a stream join, and in a left or outer join each record that found no partner. */
  onJoin<Join extends NamesOf<Option<O, 'streamJoins'>>>(
    this: Needs<O, 'streamJoins', 'This group declares no streamJoins'>,
    join: Join,
    handler: (
      ctx: ContextFor<O, K>,
      left: JoinedValue<Entry<Option<O, 'streamJoins'>, Join>, 'left'>,
      right: JoinedValue<Entry<Option<O, 'streamJoins'>, Join>, 'right'>,
    ) => unknown,
  ): Group<Name, O, K>
  /** Handles a record of these inputs that came too late for a window or a join, after the record's own handler. */
  onLate<S extends InputWith<K>>(
    this: Needs<O, 'windows', Needs<O, 'streamJoins', 'This group declares no windows or streamJoins'>>,
    inputs: S | readonly S[],
    handler: (ctx: ContextFor<O, K>, value: InputValue<S>, late: Lateness) => unknown,
  ): Group<Name, O, K>
}

/** Any group, whatever its edges. */
export interface AnyGroup {
  readonly kind: 'group'
  readonly name: string
}

/** The context of a group's handlers, for one that is written in another file. */
export type ContextOf<G> = G extends Group<string, infer O, infer K> ? ContextFor<O, K> : never
