import type { AnyTopic } from '../definitions/topic.ts'
import { messageOf } from '../errors.ts'
import type { Fetched } from '../log/reader.ts'
import type { Logger } from '../logger.ts'
import { RecordCursor } from '../records/cursor.ts'
import { abortable, backoffMs, delay } from '../util/async.ts'
import type { Codec } from './codec.ts'

/** What a topic's codecs must have loaded to decode some bytes. */
export type Needs = Readonly<Record<'key' | 'value', readonly string[]>>

export const NO_NEEDS: Needs = { key: [], value: [] }
const PARTS = ['key', 'value'] as const

export const hasNeeds = ({ key, value }: AnyTopic): boolean => key.needs !== undefined || value.needs !== undefined

export function needsOf(definition: AnyTopic, key: Buffer | null, value: Buffer | null): Needs {
  return { key: needOf(definition.key, key), value: needOf(definition.value, value) }
}

function needOf(codec: Codec<unknown>, bytes: Buffer | null): string[] {
  try {
    const need = bytes === null ? undefined : codec.needs?.(bytes)
    return need === undefined ? [] : [need]
  } catch {
    // Malformed bytes fail again in `decode`, where the error policy can name the record.
    return []
  }
}

export function mergeNeeds(known: Needs, more: Needs): Needs {
  if (PARTS.every((part) => more[part].every((need) => known[part].includes(need)))) return known
  return { key: [...new Set([...known.key, ...more.key])], value: [...new Set([...known.value, ...more.value])] }
}

export function needsOfFetched(definition: AnyTopic, fetched: Fetched): Needs {
  let needs = NO_NEEDS
  if (!hasNeeds(definition)) return needs
  for (const cursor = new RecordCursor(fetched); cursor.next(); ) {
    needs = mergeNeeds(needs, needsOf(definition, cursor.key(), cursor.value()))
  }
  return needs
}

/** Calls codecs' `prepare` once for each need, and again for as long as it fails: an outage is not a bad record. */
export class Preparer {
  readonly #logger: Logger
  readonly #met = new WeakMap<Codec<unknown>, Set<string>>()

  constructor(logger: Logger) {
    this.#logger = logger
  }

  async atStart(definition: AnyTopic, signal: AbortSignal): Promise<void> {
    for (const part of PARTS) await this.#prepare(definition, part, [], signal)
  }

  async meet(definition: AnyTopic, needs: Needs, signal: AbortSignal): Promise<void> {
    for (const part of PARTS) {
      const met = this.#met.get(definition[part]) ?? new Set()
      const unmet = needs[part].filter((need) => !met.has(need))
      if (unmet.length === 0) continue
      this.#met.set(definition[part], met)
      await this.#prepare(definition, part, unmet, signal)
      for (const need of unmet) met.add(need)
    }
  }

  async #prepare(definition: AnyTopic, part: 'key' | 'value', needs: string[], signal: AbortSignal): Promise<void> {
    const topic = definition.name
    for (let attempt = 0; ; attempt++) {
      try {
        return await abortable(Promise.resolve(definition[part].prepare?.({ topic, part, needs, signal })), signal)
      } catch (error) {
        signal.throwIfAborted()
        this.#logger.warn({ topic, part, attempt }, `Preparing the codec failed and is retried: ${messageOf(error)}`)
        await delay(backoffMs(attempt, 100, 10_000), signal)
      }
    }
  }
}
