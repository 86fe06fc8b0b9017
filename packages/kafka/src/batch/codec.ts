/** The most that one batch may decompress to. */
export const MAX_RECORDS_BYTES = 256 * 2 ** 20

export interface Codec {
  compress(records: Buffer): Buffer
  /** Throws on damaged bytes, and before it allocates more than MAX_RECORDS_BYTES. */
  decompress(compressed: Buffer): Buffer
}

export function checkSize(size: number): void {
  if (size > MAX_RECORDS_BYTES) throw new RangeError(`it would exceed the limit of ${MAX_RECORDS_BYTES / 2 ** 20} MiB`)
}

export const joined = (parts: Buffer[]): Buffer => (parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts))
