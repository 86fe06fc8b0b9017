import { loadZstd } from '#core'
import { type Codec, checkSize, joined } from './codec.ts'

const LEVEL = 3

const zstd = await loadZstd()

export const codec: Codec = {
  compress: (records) => zstd.compress(records, LEVEL),
  decompress: (compressed) => joined(zstd.decompress(compressed, checkSize)),
}
