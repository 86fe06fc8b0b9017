import { milliseconds, wholeNumber } from '#core'

/** Which records the sink takes, and when it commits them. */
export interface FlowOptions {
  /** The longest that a record waits for its commit to begin. Default 10 s. */
  readonly flushIntervalMs?: number
  /** A commit begins when this many records wait. Default 500,000. */
  readonly flushRows?: number
  /** A commit begins when this many bytes of records wait. Default 64 MiB. */
  readonly flushBytes?: number
}

export type FlowSpec = Required<FlowOptions> & { readonly deadLetters?: object | undefined }

const MIB = 1024 * 1024

export const flowRules = {
  flushIntervalMs: milliseconds(0),
  // A mirror keeps a flush's keys in a Map, which holds at most 2^24.
  flushRows: wholeNumber(1, 10_000_000),
  flushBytes: wholeNumber(1, 4096 * MIB),
}

export function flowSpecOf(options: FlowOptions, _basics?: unknown): FlowSpec {
  return {
    flushIntervalMs: options.flushIntervalMs ?? 10_000,
    flushRows: options.flushRows ?? 500_000,
    flushBytes: options.flushBytes ?? 64 * MIB,
  }
}
