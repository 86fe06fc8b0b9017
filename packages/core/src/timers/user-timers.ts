import { crc32 } from 'node:zlib'
import { asBuffer, ValueFormat } from '../codecs/value-format.ts'
import type { Context } from '../definitions/context.ts'
import type { AnyHandler, GroupGraph } from '../definitions/group-graph.ts'
import { declaredTimers, type TimerClock } from '../definitions/timers.ts'
import { type ErrorCode, MillraceError, messageOf } from '../errors.ts'
import type { Effects } from '../state/effects.ts'
import type { RecordContext } from '../task/record-context.ts'
import { preview } from '../util/preview.ts'
import { LATEST_TIME, type StoredTimer } from './timer-format.ts'

interface BoundTimer {
  readonly clock: TimerClock
  readonly payloads: ValueFormat<unknown> | undefined
  readonly handler: AnyHandler
}

/** The timers that a group declares: from a handler's arguments to what is stored, and back. */
export class UserTimers {
  readonly #group: string
  readonly #timers: ReadonlyMap<string, BoundTimer>

  constructor({ name: group, options, timerHandlers }: GroupGraph) {
    this.#group = group
    this.#timers = new Map(
      declaredTimers(options).map(({ name, codec, clock }) => {
        const payloads = codec && new ValueFormat(`timer ${name}`, codec)
        return [name, { clock, payloads, handler: timerHandlers.get(name) as AnyHandler }]
      }),
    )
  }

  named(method: string, name: string): BoundTimer {
    const timer = this.#timers.get(name)
    if (timer !== undefined) return timer
    const problem = `ctx.${method}() was given ${preview(name)}, which is not declared`
    throw this.#error('UNDECLARED_EDGE', `${problem}. Add it to "timers" of group ${this.#group}.`)
  }

  encode(name: string, at: unknown, payload: unknown, runId: string): StoredTimer {
    const { clock, payloads } = this.named('setTimer', name)
    const time = at instanceof Date ? at.getTime() : at
    if (typeof time !== 'number' || !(time >= 0 && time <= LATEST_TIME)) {
      const problem = `ctx.setTimer() takes a Date or milliseconds since 1970, but timer ${name} was given ${preview(at)}.`
      throw this.#error('INVALID_ARGUMENT', problem)
    }
    if (payloads === undefined && payload !== undefined) {
      throw this.#error('ENCODE_FAILED', `Timer ${name} was given a payload, but has no codec. Declare one.`)
    }
    const encoded = payloads?.encode(payload) ?? undefined
    const bytes = typeof encoded === 'string' ? Buffer.from(encoded) : encoded
    const stamp = crc32(runId).toString(36)
    return { clock, at: Math.ceil(time), name, stamp, payload: bytes && asBuffer(bytes).toString('latin1') }
  }

  fire(ctx: RecordContext, effects: Effects, stored: StoredTimer): unknown {
    const timer = this.#timers.get(stored.name)
    if (timer === undefined) {
      throw this.#error(
        'UNDECLARED_EDGE',
        `group ${this.#group} no longer declares what set the timer ${preview(stored.name)}. Declare it again until the last one has fired`,
      )
    }
    const payload = effects.guard(() => this.#decode(timer.payloads, stored))
    return timer.handler(ctx as unknown as Context, payload)
  }

  #decode(payloads: BoundTimer['payloads'], { name, payload }: StoredTimer): unknown {
    if (payloads === undefined) return undefined
    if (payload === undefined && payloads.nullable) return null
    try {
      if (payload === undefined) throw new TypeError('it was set without one. Wrap the codec in codec.nullable()')
      return payloads.codec.decode(Buffer.from(payload, 'latin1'))
    } catch (cause) {
      const problem = `The payload of timer ${name} cannot be decoded: ${messageOf(cause)}. Check the timer's codec.`
      throw this.#error('DECODE_FAILED', problem, cause)
    }
  }

  #error(code: ErrorCode, message: string, cause?: unknown): MillraceError {
    return new MillraceError(code, message, { group: this.#group, cause })
  }
}
