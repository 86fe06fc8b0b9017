import type { Codec, PrepareRequest } from '../codecs/codec.ts'
import { bytes } from '../codecs/primitives.ts'
import type { GroupGraph } from '../definitions/group-graph.ts'
import { declaredTimers } from '../definitions/timers.ts'
import { type AnyTable, table } from '../definitions/topic.ts'
import { unpackTimer } from './timer-format.ts'

/** The changelog of all of a group's timers: its own, its windows' and its table's expiries. */
export function timersTopic({ name: group, options, windowTables, table: own }: GroupGraph): AnyTable | undefined {
  const declared = declaredTimers(options)
  if (declared.length === 0 && options.ttlMs === undefined && windowTables.length === 0) return undefined
  const topic = `${group}-timers`
  const codecs = new Map(declared.flatMap(({ name, codec }) => (codec ? [[name, codec] as const] : [])))
  return table(topic, timerCodec(topic, codecs), { replicas: own?.replicas })
}

/** Passes stored timers through as bytes, and has each payload's own codec load what it needs. */
function timerCodec(topic: string, codecs: ReadonlyMap<string, Codec<unknown>>): Codec<Uint8Array> {
  if (![...codecs.values()].some((codec) => codec.prepare)) return bytes
  return {
    encode: bytes.encode,
    decode: bytes.decode,
    needs(value) {
      const { name, payload } = unpackTimer(topic, value.toString('latin1'))
      const need = payload === undefined ? undefined : codecs.get(name)?.needs?.(Buffer.from(payload, 'latin1'))
      return need === undefined ? undefined : `${name},${need}`
    },
    async prepare(request: PrepareRequest) {
      const missing: string[] = []
      for (const [name, codec] of codecs) {
        const prefix = `${name},`
        const needs = request.needs.filter((need) => need.startsWith(prefix)).map((need) => need.slice(prefix.length))
        if (needs.length === 0 && request.needs.length > 0) continue
        // Each name has a subject of its own in a schema registry, since their schemas are unrelated.
        const result = await codec.prepare?.({ ...request, topic: `${topic}-${name}`, needs })
        missing.push(...(result?.missing ?? []).map((need) => prefix + need))
      }
      return { missing }
    },
  }
}
