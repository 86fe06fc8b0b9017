import { encodeFailed } from '../codecs/value-format.ts'
import type { Effects } from '../state/effects.ts'
import type { TaskTable } from '../task/task-table.ts'

export function readValue<V = unknown>(effects: Effects, table: TaskTable, id: string): V | undefined {
  const packed = effects.read(table, id)
  try {
    return table.format.fromPacked(id, packed) as V | undefined
  } catch (error) {
    throw effects.failed(error)
  }
}

export function pack({ format }: TaskTable, value: unknown): string {
  const encoded = format.values.encode(value)
  if (encoded === null) throw encodeFailed('value', format.topic, 'the codec gave null, but a window needs a value')
  return format.values.pack(encoded)
}

/** Undefined deletes. */
export function writeValue<V>(effects: Effects, table: TaskTable, id: string, value: V | undefined): void {
  effects.put(table, id, value === undefined ? undefined : pack(table, value))
}
