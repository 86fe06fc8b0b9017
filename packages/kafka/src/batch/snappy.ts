import { compressSync, uncompressSync } from 'snappy'
import { WireReader } from '../protocol/wire.ts'
import { type Codec, checkSize, joined } from './codec.ts'

// Java frames its blocks as the xerial library does: a magic, two version numbers, then blocks with their lengths.
// librdkafka and sarama write one raw block.
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER = Buffer.concat([XERIAL_MAGIC, Buffer.from([0, 0, 0, 1, 0, 0, 0, 1])])
const BLOCK_BYTES = 64 * 1024

export const codec: Codec = {
  compress(records) {
    const parts: Buffer[] = [XERIAL_HEADER]
    for (let at = 0; at < records.length; at += BLOCK_BYTES) {
      const block = compressSync(records.subarray(at, at + BLOCK_BYTES))
      const length = Buffer.allocUnsafe(4)
      length.writeInt32BE(block.length)
      parts.push(length, block)
    }
    return Buffer.concat(parts)
  },

  decompress(compressed) {
    const blocks = isXerial(compressed, 0) ? xerialBlocks(compressed) : [compressed]
    // A block starts with its size.
    checkSize(blocks.reduce((size, block) => size + new WireReader(block).varint(), 0))
    return joined(blocks.map((block) => uncompressSync(block, { asBuffer: true }) as Buffer))
  },
}

const isXerial = (bytes: Buffer, at: number): boolean => XERIAL_MAGIC.equals(bytes.subarray(at, at + 8))

function xerialBlocks(bytes: Buffer): Buffer[] {
  const blocks: Buffer[] = []
  for (let at = 0; at < bytes.length; ) {
    if (isXerial(bytes, at)) {
      at += XERIAL_HEADER.length
      continue
    }
    const end = at + 4 + bytes.readUInt32BE(at)
    if (end > bytes.length) throw new RangeError('a block runs past the end')
    blocks.push(bytes.subarray(at + 4, end))
    at = end
  }
  return blocks
}
