import { compressFrameSync, decompressFrameSync } from 'lz4-napi'
import { type Codec, checkSize } from './codec.ts'

const FRAME_MAGIC = 0x184d2204
const STORED_BIT = 0x8000_0000
const BEST_RATIO = 255

export const codec: Codec = {
  compress: (records) => compressFrameSync(records),
  decompress(compressed) {
    checkSize(largestContent(compressed))
    return decompressFrameSync(compressed)
  },
}

/** The library takes no limit, so the frame's blocks are walked first. */
function largestContent(frame: Buffer): number {
  if (frame.readUInt32LE(0) !== FRAME_MAGIC) throw new RangeError('it is not an LZ4 frame')
  const flags = frame.readUInt8(4)
  const field = (bit: number, size: number) => (flags & bit ? size : 0)
  const largestBlock = 2 ** (8 + 2 * ((frame.readUInt8(5) >> 4) & 7))
  let at = 7 + field(0x08, 8) + field(0x01, 4)
  let size = 0
  for (let header = frame.readUInt32LE(at); header !== 0; header = frame.readUInt32LE(at)) {
    const length = header % STORED_BIT
    size += header >= STORED_BIT ? length : Math.min(largestBlock, length * BEST_RATIO)
    at += 4 + length + field(0x10, 4)
  }
  if (at + 4 + field(0x04, 4) !== frame.length) throw new RangeError('the frame does not end with the batch')
  return size
}
