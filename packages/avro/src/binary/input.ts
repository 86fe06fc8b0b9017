import { readUtf8 } from '#core'

/** Records within records, reading and writing. Only a recursive schema comes near it. */
export const MAX_DEPTH = 500

// A null or an empty record takes no bytes, so the length of a message does not bound what it decodes to.
const MAX_VALUES = 2_000_000
const FREE_VALUES = 100_000
const VALUES_PER_BYTE = 16

/** Reads Avro's primitives. Nothing is allocated for a length or count until it has been checked. */
export class Input {
  depth = 0
  readonly #bytes: Buffer
  readonly #allowed: number
  #at: number
  #values = 0

  constructor(bytes: Buffer, start = 0) {
    this.#bytes = bytes
    this.#at = start
    this.#allowed = Math.min(MAX_VALUES, FREE_VALUES + bytes.length * VALUES_PER_BYTE)
  }

  get left(): number {
    return this.#bytes.length - this.#at
  }

  /** Announces values that are about to be made. */
  spend(values: number): void {
    this.#values += values
    if (this.#values > this.#allowed) {
      throw new RangeError(`the data claims more than ${this.#allowed} values, the limit for its size`)
    }
  }

  end(): void {
    if (this.left > 0) throw new RangeError(`${this.left} bytes follow the value, so it has another schema or format`)
  }

  boolean(): boolean {
    const byte = this.#byte()
    if (byte > 1) throw new RangeError(`the byte ${byte} is not a boolean`)
    return byte === 1
  }

  int(): number {
    const value = this.#varint()
    if (typeof value !== 'number' || (value | 0) !== value) throw new RangeError(`${value} does not fit in an int`)
    return value
  }

  long(): bigint {
    return BigInt(this.#varint())
  }

  float(): number {
    return this.#bytes.readFloatLE(this.#skip(4))
  }

  double(): number {
    return this.#bytes.readDoubleLE(this.#skip(8))
  }

  string(): string {
    return readUtf8(this.#bytes, this.#skip(this.size()), this.#at)
  }

  /** A length or a count. */
  size(): number {
    const size = Number(this.#varint())
    if (size < 0) throw new RangeError(`the length ${size} is negative`)
    return size
  }

  /** A view, which keeps the whole fetch alive. */
  take(length: number): Buffer {
    return this.#bytes.subarray(this.#skip(length), this.#at)
  }

  /** How many items the next block of an array or map has; 0 at the end. */
  block(): number {
    const count = Number(this.#varint())
    if (count < 0) this.size()
    this.spend(Math.abs(count))
    return Math.abs(count)
  }

  #skip(length: number): number {
    if (length > this.left) throw new RangeError(`the data ends early: ${length} bytes are needed, ${this.left} left`)
    this.#at += length
    return this.#at - length
  }

  #byte(): number {
    return this.#bytes[this.#skip(1)] as number
  }

  /** The first seven bytes are exact in a double, and most values have no more. */
  #varint(): number | bigint {
    let low = 0
    for (let weight = 1; weight < 2 ** 49; weight *= 128) {
      const byte = this.#byte()
      low += (byte & 0x7f) * weight
      if (byte < 0x80) return low % 2 === 0 ? low / 2 : -(low + 1) / 2
    }
    let high = 0
    for (let shift = 0; shift <= 14; shift += 7) {
      const byte = this.#byte()
      high |= (byte & 0x7f) << shift
      if (byte < 0x80 && high < 2 ** 15) {
        const zigzag = (BigInt(high) << 49n) | BigInt(low)
        return (zigzag >> 1n) ^ -(zigzag & 1n)
      }
    }
    throw new RangeError('a number has more than 64 bits')
  }
}
