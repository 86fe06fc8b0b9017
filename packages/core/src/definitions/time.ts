import type { RecordHeaders } from '../records/headers.ts'
import { anObject, milliseconds, oneOf, type Rule, rule, wholeNumber } from '../util/options.ts'

/** What a timestamp extractor sees beside the value. */
export interface RecordInfo<K = unknown> {
  readonly key: K
  readonly topic: string
  readonly partition: number
  readonly offset: number
  /** Kafka's own, in epoch milliseconds. */
  readonly timestamp: number
  readonly headers: RecordHeaders
}

/** Gives a record's event time. Declared as a method so that a stream of any value is still a stream of `unknown`. */
export type TimestampExtractor<V = unknown, K = unknown> = {
  extract(value: V, record: RecordInfo<K>): number | Date
}['extract']

export interface TimeOptions {
  /** How long records wait for an input that has none, in case it brings older ones. Default 0. */
  readonly maxWaitMs?: number
  /** After this long without a record, stream time moves on with the wall clock. Default: it stands still. */
  readonly idleTimeoutMs?: number
  /** Joins give a table's value as of the record's time. Default false: its latest value. */
  readonly orderJoins?: boolean
  /** A record that is further ahead of the wall clock is a bad record. Default one hour, as in Kafka 4. */
  readonly maxAheadMs?: number
}

/** One run of a handler, as `wrap` sees it. */
export interface RunInfo {
  readonly group: string
  readonly kind: 'record' | 'timer' | 'window' | 'visit'
  /** The record's topic, or the name of the timer, window or visitor. */
  readonly name: string
  readonly key: unknown
  readonly partition: number
  /** -1 without a record. */
  readonly offset: number
  readonly timestamp: number
  readonly headers: RecordHeaders
  /** The same as `ctx.id`. */
  readonly id: string
  /** 1, and one more for each retry. */
  readonly attempt: number
  /** What is put here is added to every record that the run emits or loops back, unless that has the header already. */
  readonly outputHeaders: Record<string, string | Uint8Array>
}

/** Must call `run` once. That gives a promise only for an async handler, and throws or rejects as the handler does. */
export type Wrap = (run: () => unknown, info: RunInfo) => unknown

/** The options of a group that say how its handlers are run. */
export interface RunOptions {
  readonly time?: TimeOptions
  /** How many async handlers may run at once on this instance. Default: one in each partition. */
  readonly concurrency?: number
  /** An async handler that takes longer fails with TIMED_OUT, and its `ctx.signal` aborts. Default: no limit. */
  readonly timeoutMs?: number
  /** Called around every run of a handler. */
  readonly wrap?: Wrap
}

/** What every handler's context says of its run. */
export interface RunFacts {
  /** The latest event time that this partition has reached, this run's included; -1 before the first record. */
  readonly streamTime: number
  /** The same for every run of this record or job, and for no other: an idempotency key for outside calls. */
  readonly id: string
  /** Aborts when the run can no longer count: at `timeoutMs`, or when its partition is given up without it. */
  readonly signal: AbortSignal
}

export const MAX_CONCURRENCY = 10_000
export const aFunction: Rule = rule('a function', (value) => typeof value === 'function')

export const runRules: Readonly<Record<keyof RunOptions, Rule>> = {
  time: anObject,
  concurrency: wholeNumber(1, MAX_CONCURRENCY),
  timeoutMs: milliseconds(1),
  wrap: aFunction,
}

export const timeRules: Readonly<Record<keyof TimeOptions, Rule>> = {
  maxWaitMs: milliseconds(0),
  idleTimeoutMs: wholeNumber(1),
  orderJoins: oneOf(true, false),
  maxAheadMs: rule(
    'a whole number or Infinity',
    (value) => value === Number.POSITIVE_INFINITY || wholeNumber(0).test(value),
  ),
}
