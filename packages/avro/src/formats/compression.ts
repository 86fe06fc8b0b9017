import { inflateRawSync } from 'node:zlib'
import { crc32 } from '@node-rs/crc32'
import { uncompressSync } from 'snappy'
import { loadZstd, preview, type Zstd } from '#core'

/** What all the blocks of one container may hold. */
export const MAX_CONTENT_BYTES = 32 * 1024 * 1024

let zstd: Zstd | undefined

export async function loadCompression(): Promise<void> {
  zstd = await loadZstd()
}

function checkSize(bytes: number, room: number): void {
  if (bytes > room) throw new RangeError(`the container holds more than ${MAX_CONTENT_BYTES >> 20} MiB uncompressed`)
}

/** A block's content. Throws before it makes more than `room` bytes. */
export function decompress(codec: string, block: Buffer, room: number): Buffer {
  switch (codec) {
    case 'null':
      checkSize(block.length, room)
      return block
    case 'deflate':
      return inflate(block, room)
    case 'snappy':
      return unsnappy(block, room)
    case 'zstandard':
      if (zstd === undefined) throw new Error("Zstandard is not loaded: await the codec's prepare first")
      return Buffer.concat(zstd.decompress(block, (bytes) => checkSize(bytes, room)))
    default:
      throw new TypeError(`the compression ${preview(codec)} is not supported. Use null, deflate, snappy or zstandard`)
  }
}

function inflate(block: Buffer, room: number): Buffer {
  try {
    return inflateRawSync(block, { maxOutputLength: Math.max(1, room) })
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') checkSize(room + 1, room)
    throw error
  }
}

/** The block starts with its size, seven bits a byte, and is followed by a checksum of the content. */
function unsnappy(block: Buffer, room: number): Buffer {
  let size = 0
  for (let at = 0, more = true; more && at < 5; at++) {
    const byte = block[at] ?? 0
    size += (byte & 0x7f) * 128 ** at
    more = byte >= 0x80
  }
  checkSize(size, room)
  const content = uncompressSync(block.subarray(0, -4), { asBuffer: true }) as Buffer
  if (crc32(content) !== block.readUInt32BE(block.length - 4)) throw new Error('a block fails its checksum')
  return content
}
