// biome-ignore-all lint/style/noRestrictedImports: these src/ paths are hyparquet's published exports, not our packages.
// All that we use of hyparquet and hyparquet-writer: their page decoders and Thrift. Both are pinned for it.
import type { FileMetaData } from 'hyparquet'
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js'
import { writeMetadata } from 'hyparquet-writer/src/metadata.js'
import { serializeTCompactProtocol } from 'hyparquet-writer/src/thrift.js'

export { parquetHeader } from 'hyparquet/src/column.js'
export { decompressPage, readDataPage, readDataPageV2 } from 'hyparquet/src/datapage.js'
export { readRleBitPackedHybrid } from 'hyparquet/src/encoding.js'
export { parquetMetadata, parquetSchema } from 'hyparquet/src/metadata.js'
export { readPlain } from 'hyparquet/src/plain.js'

export function encodeThrift(fields: Parameters<typeof serializeTCompactProtocol>[1]): Uint8Array {
  const writer = new ByteWriter(48)
  serializeTCompactProtocol(writer, fields)
  return writer.getBytes()
}

/** The footer and its length. Bounds are written as given: strings are cut already, at a code point. */
export function encodeFooter(metadata: Omit<FileMetaData, 'metadata_length'>): Uint8Array {
  const writer = new ByteWriter()
  // The writer has the types of its own, older copy of hyparquet.
  writeMetadata(writer, metadata as Parameters<typeof writeMetadata>[1], 2 ** 30)
  return writer.getBytes()
}
