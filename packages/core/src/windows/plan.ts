import type { Codec } from '../codecs/codec.ts'
import type { GroupOptions } from '../definitions/group-options.ts'
import type { Partitioner } from '../definitions/partitioners.ts'
import { type AnyStream, type AnyTable, stream, table } from '../definitions/topic.ts'
import type { WindowingOptions, WindowOptions } from '../definitions/windows.ts'
import { byKeyInside } from './compound-key.ts'
import { bufferEntry, bufferKey, sessionIndex } from './stored.ts'
import { lastMomentOf, windowKey, windowPartitioner } from './window-key.ts'

/** One entry of a group's `windows`, with its topics and defaults worked out. */
export interface WindowPlan {
  readonly name: string
  readonly options: WindowOptions
  readonly graceMs: number
  /** Whether a window's value and its timer are always committed together. */
  readonly atomic: boolean
  readonly results: AnyTable
  /** Values that are not in `results` yet. It is there whatever `emit` says, so that `emit` can change. */
  readonly pending: AnyTable
  readonly sessions: AnyTable | undefined
  readonly history: AnyStream | undefined
}

export interface JoinSidePlan {
  readonly side: 'left' | 'right'
  readonly stream: AnyStream
  readonly buffer: AnyTable
  /** How far after one of its records a partner may be. */
  readonly reachMs: number
  readonly reportsUnmatched: boolean
}

export interface JoinPlan {
  readonly name: string
  readonly graceMs: number
  readonly maxBuffered: number
  readonly left: JoinSidePlan
  readonly right: JoinSidePlan
}

interface Keying {
  readonly key: Codec<unknown>
  readonly partitioner: Partitioner
}

export function planWindows(group: string, { windows = {}, guarantee }: GroupOptions, keying: Keying): WindowPlan[] {
  return Object.entries(windows).map(([name, options]) => {
    const topic = (suffix: string) => `${group}-${name}-${suffix}`
    const windowed = {
      key: windowKey(topic('windows'), keying.key),
      partitioner: windowPartitioner(keying.partitioner),
    }
    const forEver = { 'retention.ms': -1, 'retention.bytes': -1 }
    return {
      name,
      options: { ...options },
      graceMs: options.graceMs ?? 0,
      atomic: guarantee !== 'at-least-once',
      results: table(topic('windows'), options.value, windowed),
      pending: table(topic('pending'), options.value, windowed),
      sessions: options.gapMs === undefined ? undefined : table(topic('sessions'), sessionIndex, keying),
      history: options.history
        ? stream(topic('history'), options.value, {
            ...windowed,
            settings: forEver,
            timestamp: (_, { key }) => lastMomentOf(key),
          })
        : undefined,
    }
  })
}

export function planJoins(group: string, { streamJoins = {} }: WindowingOptions, keying: Keying): JoinPlan[] {
  return Object.entries(streamJoins).map(([name, options]) => {
    const { withinMs, beforeMs = withinMs, graceMs, type = 'inner', maxBuffered = 10_000 } = options
    const plan = (side: 'left' | 'right', reachMs: number): JoinSidePlan => {
      const topic = `${group}-${name}-${side}`
      return {
        side,
        stream: options[side],
        buffer: table(topic, bufferEntry(options[side]), {
          key: bufferKey(topic, keying.key),
          partitioner: byKeyInside(keying.partitioner, 1),
        }),
        reachMs,
        reportsUnmatched: type === 'outer' || type === side,
      }
    }
    return { name, graceMs, maxBuffered, left: plan('left', withinMs), right: plan('right', beforeMs) }
  })
}

export const tablesOf = (windows: readonly WindowPlan[], joins: readonly JoinPlan[]): AnyTable[] => [
  ...windows.flatMap(({ results, pending, sessions }) => [results, pending, ...(sessions ? [sessions] : [])]),
  ...joins.flatMap(({ left, right }) => [left.buffer, right.buffer]),
]
