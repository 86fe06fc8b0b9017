import { asBuffer } from './value-format.ts'

const FRAME_MAGIC = 0xfd2fb528
const LARGEST_BLOCK = 128 * 1024
const RUN_BLOCK = 1
const COMPRESSED_BLOCK = 2

export interface Zstd {
  compress(bytes: Buffer, level: number): Buffer
  /** The content of each frame. `checkSize` is first told the most that they can hold, and throws to refuse it. */
  decompress(compressed: Buffer, checkSize: (bytes: number) => void): Buffer[]
}

let loaded: Promise<Zstd> | undefined

/** For Kafka's batches and Avro's containers. They share it because the library may be initialised only once. */
export function loadZstd(): Promise<Zstd> {
  loaded ??= load()
  return loaded
}

async function load(): Promise<Zstd> {
  const { compress, decompress, init } = await import('@bokuweb/zstd-wasm')
  await init()
  return {
    compress: (bytes, level) => asBuffer(compress(bytes, level)),
    decompress(compressed, checkSize) {
      const frames: Frame[] = []
      for (let at = 0; at < compressed.length; ) {
        const frame = measure(compressed.subarray(at))
        frames.push(frame)
        at += frame.bytes.length
      }
      checkSize(frames.reduce((size, frame) => size + frame.largestContent, 0))
      return frames.map((frame) => asBuffer(decompress(frame.bytes, { defaultHeapSize: frame.largestContent })))
    },
  }
}

interface Frame {
  readonly bytes: Buffer
  readonly largestContent: number
}

/** The library allocates what a frame claims, and must be told the size of one that claims nothing, as Java's do. */
function measure(bytes: Buffer): Frame {
  if (bytes.readUInt32LE(0) !== FRAME_MAGIC) throw new RangeError('it is not a Zstandard frame')
  const flags = bytes.readUInt8(4)
  const singleSegment = (flags >> 5) & 1
  const sizeBytes = flags >> 6 ? 1 << (flags >> 6) : singleSegment
  let at = 5 + (1 - singleSegment) + ((1 << (flags & 3)) >> 1)
  let claimed = sizeBytes === 2 ? 256 : 0
  for (let index = 0; index < sizeBytes; index++) claimed += bytes.readUInt8(at++) * 256 ** index

  let possible = 0
  for (let last = false; !last; ) {
    const header = bytes.readUIntLE(at, 3)
    const type = (header >> 1) & 3
    last = (header & 1) === 1
    possible += type === COMPRESSED_BLOCK ? LARGEST_BLOCK : header >> 3
    at += 3 + (type === RUN_BLOCK ? 1 : header >> 3)
  }
  at += flags & 0x04
  if (at > bytes.length) throw new RangeError('a block runs past the end')
  return { bytes: bytes.subarray(0, at), largestContent: sizeBytes > 0 ? claimed : possible }
}
