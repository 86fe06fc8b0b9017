import { gunzipSync, gzipSync } from 'node:zlib'
import { type Codec, checkSize, MAX_RECORDS_BYTES } from './codec.ts'

export const codec: Codec = {
  compress: (records) => gzipSync(records),
  decompress(compressed) {
    try {
      return gunzipSync(compressed, { maxOutputLength: MAX_RECORDS_BYTES, chunkSize: 64 * 1024 })
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') checkSize(Number.POSITIVE_INFINITY)
      throw error
    }
  },
}
