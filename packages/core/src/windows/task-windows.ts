import type { AnyHandler, GroupGraph, PairHandler } from '../definitions/group-graph.ts'
import type { AnyTopic } from '../definitions/topic.ts'
import type { Lateness } from '../definitions/windows.ts'
import { MillraceError } from '../errors.ts'
import type { Logger } from '../logger.ts'
import type { Effects } from '../state/effects.ts'
import { RecordContext } from '../task/record-context.ts'
import type { TaskScope } from '../task/task-scope.ts'
import type { InternalTimer } from '../timers/timer-kind.ts'
import { preview } from '../util/preview.ts'
import { throttledWarning } from '../util/throttled-warning.ts'
import { Closing } from './closing.ts'
import { FixedWindows } from './fixed-windows.ts'
import { after, inTurn } from './in-turn.ts'
import { Sessions } from './sessions.ts'
import { StreamJoin } from './stream-join.ts'
import { aKeyTime } from './window-key.ts'
import { WindowStore } from './window-store.ts'
import type { Update, Windows } from './windows.ts'

/** The end of the year 9999. A later timestamp is most likely in microseconds. */
const LATEST_TIMESTAMP = 253_402_300_799_999

/** All windows and stream joins of one task. */
export class TaskWindows {
  readonly timers: InternalTimer[] = []
  readonly #graph: GroupGraph
  readonly #warn: ReturnType<typeof throttledWarning>
  readonly #windows = new Map<string, Windows>()
  readonly #joins = new Map<string, StreamJoin>()
  /** Runs whose handler of late records has had its turn. */
  readonly #reported = new WeakSet<Effects>()
  #updating = false

  constructor(graph: GroupGraph, scope: TaskScope, logger: Logger) {
    this.#graph = graph
    this.#warn = throttledWarning(logger)
    for (const plan of graph.windows) {
      const { name, options } = plan
      const store = new WindowStore(plan, scope)
      const closing = new Closing(plan, scope, store, graph.closeHandlers.get(name))
      const windows =
        options.gapMs === undefined
          ? new FixedWindows(name, options, store, closing)
          : new Sessions(plan, options, scope, store, closing)
      this.#windows.set(name, windows)
      this.timers.push(...closing.timers, ...windows.timers)
    }
    for (const plan of graph.streamJoins) {
      const join = new StreamJoin(plan, scope, graph.joinHandlers.get(plan.name) as PairHandler)
      this.#joins.set(plan.name, join)
      this.timers.push(...join.timers)
    }
  }

  update(ctx: RecordContext, effects: Effects, name: string, update: unknown): boolean {
    const windows = this.#named('updateWindow', name)
    if (typeof update !== 'function') {
      throw this.#invalid(`ctx.updateWindow() takes a function from a value to the next, but got ${preview(update)}`)
    }
    if (this.#updating) {
      throw this.#invalid('ctx.updateWindow() was called inside an update, which could undo it. Call it after that one')
    }
    this.#updating = true
    try {
      const late = windows.update(effects, this.#timed(ctx), update as Update)
      if (late !== undefined) this.#noteLate(ctx, effects, late)
      return late === undefined
    } finally {
      this.#updating = false
    }
  }

  read(ctx: RecordContext, effects: Effects, name: string, at: unknown = ctx.timestamp): unknown {
    const windows = this.#named('window', name)
    if (!aKeyTime.test(at))
      throw this.#invalid(`the time for ctx.window() must be ${aKeyTime.expected}, not ${preview(at)}`)
    return windows.read(effects, { timestamp: Number(at), streamTime: ctx.streamTime })
  }

  join(ctx: RecordContext, effects: Effects, name: string, side: 'left' | 'right'): unknown {
    const join = this.#joins.get(name) as StreamJoin
    if (!join.isLate(this.#timed(ctx))) return join.take(ctx, effects, side)
    return this.#noteLate(ctx, effects, { name, missed: [], partly: false })
  }

  /** For the handler of late records. Whatever the run is late for after this is logged. */
  takeLateness(effects: Effects): readonly Lateness[] {
    if (effects.lateness !== undefined) this.#reported.add(effects)
    return effects.lateness ?? []
  }

  #noteLate(
    { topic, partition, offset, timestamp, streamTime }: RecordContext,
    effects: Effects,
    late: Lateness,
  ): void {
    const known = effects.lateness ?? []
    if (known.some(({ name }) => name === late.name)) return
    effects.lateness = [...known, late]
    const { name: group, inputs, lateHandlers } = this.#graph
    const ofInput = offset >= 0 && inputs.some(({ stream }) => stream.name === topic)
    const canHandle = ofInput && !this.#reported.has(effects)
    if (canHandle && lateHandlers.has(topic)) return
    const remedy = canHandle ? 'handle such records with .onLate()' : 'act on what ctx.updateWindow() returns'
    this.#warn(
      { group, topic, partition, offset },
      `A ${offset >= 0 ? 'record' : 'run'} of ${topic} is too late for ${late.name}: it is ${streamTime - timestamp} ms behind stream time. Raise the graceMs of ${late.name}, or ${remedy}`,
    )
  }

  #timed(ctx: RecordContext): RecordContext {
    if (ctx.timestamp >= 0 && ctx.timestamp <= LATEST_TIMESTAMP) return ctx
    const problem = `a window needs a timestamp from 1970 to 9999 in milliseconds, but this is ${ctx.timestamp}`
    throw this.#invalid(`${problem}. Check the stream's "timestamp" option`)
  }

  #named(method: string, name: string): Windows {
    const windows = this.#windows.get(name)
    if (windows !== undefined) return windows
    const group = this.#graph.name
    const message = `ctx.${method}() was given ${preview(name)}, which is not declared. Add it to "windows" of group ${group}.`
    throw new MillraceError('UNDECLARED_EDGE', message, { group })
  }

  #invalid(problem: string): MillraceError {
    return new MillraceError('INVALID_ARGUMENT', `${problem}.`, { group: this.#graph.name })
  }
}

/** An input's handler, followed in the same run by the joins that read the input and by its handler of late records. */
export function withWindows(graph: GroupGraph, input: AnyTopic, handler: AnyHandler): AnyHandler {
  const onLate = graph.lateHandlers.get(input.name)
  const sides = graph.streamJoins.flatMap(({ name, left, right }) =>
    [left, right].filter(({ stream }) => stream.name === input.name).map(({ side }) => ({ name, side })),
  )
  if (sides.length === 0 && onLate === undefined) return handler

  return (given, value) => {
    const ctx = given as RecordContext
    const effects = RecordContext.effectsOf(ctx)
    const windows = RecordContext.scopeOf(ctx).windows
    // A run that has timed out or been given up goes no further.
    const join = () => inTurn(sides, ({ name, side }) => effects.live && windows.join(ctx, effects, name, side))
    const reportLate = () =>
      onLate && inTurn(windows.takeLateness(effects), (late) => effects.live && onLate(given, value, late))
    return after(after(handler(given, value), join), reportLate)
  }
}
