import type { Runtime } from '../app/runtime.ts'
import type { AnyTable } from '../definitions/topic.ts'
import { messageOf } from '../errors.ts'
import { callListener } from '../util/async.ts'
import { throttledWarning } from '../util/throttled-warning.ts'
import { TableFormat } from './table-format.ts'

/** `value` is packed, or the stored bytes, or undefined for a delete. Never throws. */
export type UpdateHook = (id: string, value: string | Buffer | undefined, partition: number, timestamp: number) => void

/** Tells a table's `onUpdate` of what one local copy has stored. Undefined when the table has none. */
export function updateHook(runtime: Runtime, definition: AnyTable, group: string | undefined): UpdateHook | undefined {
  const { name: topic, onUpdate } = definition
  if (onUpdate === undefined) return undefined
  const format = new TableFormat(definition)
  const warn = throttledWarning(runtime.logger)
  const report = (error: unknown) => warn({ topic, group }, `The onUpdate of ${topic} failed: ${messageOf(error)}`)
  return (id, stored, partition, timestamp) => {
    try {
      const value = Buffer.isBuffer(stored) ? format.fromBytes(id, stored) : format.fromPacked(id, stored)
      const update = { key: format.keys.keyOf(id), value, partition, timestamp, group }
      callListener(() => onUpdate(update), report)
    } catch (unreadable) {
      runtime.fail(unreadable)
    }
  }
}

/** For the definitions that share one copy. Those with the same `onUpdate` and version count as one. */
export function updateHooks(
  runtime: Runtime,
  definitions: readonly AnyTable[],
  group: string | undefined,
): UpdateHook[] {
  const firstLike = ({ onUpdate, version }: AnyTable) =>
    definitions.findIndex((other) => other.onUpdate === onUpdate && other.version === version)
  return definitions
    .filter((definition, index) => firstLike(definition) === index)
    .flatMap((definition) => updateHook(runtime, definition, group) ?? [])
}
