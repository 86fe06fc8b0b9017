import type { Codec, KeyText } from '../codecs/codec.ts'
import type { Partitioner } from '../definitions/partitioners.ts'
import type { WindowKey, WindowSpan } from '../definitions/windows.ts'
import { checkOptions, rule } from '../util/options.ts'
import { preview } from '../util/preview.ts'
import { byKeyInside, compoundKey, HIGHEST_NUMBER, idPart, idPrefix, LOWEST_NUMBER } from './compound-key.ts'

const innerCodecs = new WeakMap<Codec<unknown>, Codec<unknown>>()

/** The group's key codec inside that of a window's results, or `undefined` for any other codec. */
export const keyInsideWindow = (codec: Codec<unknown>): Codec<unknown> | undefined => innerCodecs.get(codec)

/** The id that the codec gives this key and window. */
export const windowId = (keyId: string, { start, end }: WindowSpan): string =>
  idPrefix(keyId) + idPart(start) + idPart(end)

/** The event time of a closed window. */
export const lastMomentOf = ({ end }: WindowSpan): number => Math.max(0, end - 1)

export function windowKey<K>(topic: string, inner: Codec<K>): Codec<WindowKey<K>> {
  const codec = compoundKey(inner, ['start', 'end'], { format: 'window', topic, text: windowText })
  innerCodecs.set(codec, inner)
  return codec
}

const partitioners = new Map<Partitioner, Partitioner>()

/** One function for each partitioner, since a group tells by identity whether its inputs share theirs. */
export function windowPartitioner(ofKey: Partitioner): Partitioner {
  const partitioner = partitioners.get(ofKey) ?? byKeyInside(ofKey, 2)
  partitioners.set(ofKey, partitioner)
  return partitioner
}

function windowText<K>(keys: KeyText<K>): KeyText<WindowKey<K>> {
  const iso = (time: number) => new Date(time).toISOString()
  return {
    format: ({ key, start, end }) => `${keys.format(key)}@${iso(start)}..${iso(end)}`,
    parse(text) {
      const split = text.lastIndexOf('@')
      const [start, end, ...more] = text.slice(split + 1).split('..')
      if (split < 0 || start === undefined || end === undefined || more.length > 0) {
        throw new TypeError('a window is written KEY@START..END')
      }
      return { key: keys.parse(text.slice(0, split)), start: parseTime(start), end: parseTime(end) }
    },
  }
}

const ISO_TIME = /^((?:\d{4}|[+-]\d{6})-\d\d-\d\d)(?:T\d\d:\d\d(?::\d\d(?:\.\d{1,3})?)?(?:Z|[+-]\d\d:\d\d))?$/

/** Epoch milliseconds, a day in UTC, or an ISO 8601 time with its zone. */
export function parseTime(text: string): number {
  if (/^-?\d{1,15}$/.test(text)) return Number(text)
  const day = ISO_TIME.exec(text)?.[1]
  // Date.parse takes 30 February for a day in March.
  if (day !== undefined && aKeyTime.test(Date.parse(text)) && new Date(day).toISOString().startsWith(day)) {
    return Date.parse(text)
  }
  throw new TypeError(`${preview(text)} is not a time such as 2001-01-31, 2001-01-31T08:00Z or epoch milliseconds`)
}

export const aKeyTime = rule('a Date or whole epoch milliseconds', (value) => {
  const time = value instanceof Date ? value.getTime() : value
  return Number.isInteger(time) && (time as number) >= LOWEST_NUMBER && (time as number) <= HIGHEST_NUMBER
})

/** For `view.range`: one key's windows in order, or those that start at or after `from` and before `to`. */
export function windowsOf<K>(
  key: K,
  starts: { readonly from?: number | Date | undefined; readonly to?: number | Date | undefined } = {},
): { readonly from: WindowKey<K>; readonly to: WindowKey<K> } {
  checkOptions('windowsOf', starts, { from: aKeyTime, to: aKeyTime })
  const { from = LOWEST_NUMBER, to = HIGHEST_NUMBER } = starts
  return { from: { key, start: Number(from), end: LOWEST_NUMBER }, to: { key, start: Number(to), end: LOWEST_NUMBER } }
}
