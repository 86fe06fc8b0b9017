// Kafka's zigzag varints. Arithmetic replaces bit operations past 31 bits, where timestamp deltas can reach.

const zigzag = (value: number): number => (value < 0 ? -value * 2 - 1 : value * 2)

export function varintSize(value: number): number {
  let size = 1
  for (let rest = zigzag(value); rest >= 0x80; rest /= 0x80) size++
  return size
}

/** Gives the position after the varint. */
export function writeVarint(target: Buffer, position: number, value: number): number {
  let at = position
  let rest = zigzag(value)
  for (; rest > 0x7fffffff; rest = Math.floor(rest / 0x80)) target[at++] = (rest % 0x80) | 0x80
  for (; rest >= 0x80; rest >>>= 7) target[at++] = (rest & 0x7f) | 0x80
  target[at] = rest
  return at + 1
}

/** Reads varints in turn. One that runs past the end or over ten bytes reads as NaN, which fails every bounds check. */
export class VarintReader {
  bytes: Buffer
  at: number

  constructor(bytes: Buffer, at = 0) {
    this.bytes = bytes
    this.at = at
  }

  next(): number {
    const first = this.bytes[this.at++]
    if (first === undefined) return Number.NaN
    if (first < 0x80) return (first >>> 1) ^ -(first & 1)
    // The sign bit is set apart first, so that every safe integer stays exact.
    let magnitude = (first & 0x7f) >>> 1
    for (let scale = 0x40; scale < 2 ** 63; scale *= 0x80) {
      const byte = this.bytes[this.at++]
      if (byte === undefined) break
      magnitude += (byte & 0x7f) * scale
      if (byte < 0x80) return first & 1 ? -magnitude - 1 : magnitude
    }
    return Number.NaN
  }
}
