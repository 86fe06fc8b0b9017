const PORTABLE_MAGIC = 1681511377
const NATIVE_MAGIC = 1681511376

/** Loaded on first use, as it compiles WebAssembly. */
const roaring = async () => (await import('roaring-wasm')).default.RoaringBitmap32

/** The caller disposes of it. */
async function bitmapOf(bytes: Buffer | undefined) {
  const Bitmap = await roaring()
  if (bytes === undefined) return new Bitmap()
  // Both forms list 32-bit bitmaps. No file has 2^32 rows, so only the first can hold anything.
  const portable = bytes.readUInt32LE(0) === PORTABLE_MAGIC
  if (!portable && bytes.readUInt32BE(0) !== NATIVE_MAGIC) throw new Error('it has an unknown magic number')
  if (bytes.readUInt32LE(4) === 0) return new Bitmap()
  return Bitmap.deserialize(bytes.subarray(portable ? 16 : 12), 'portable')
}

/** The row positions in a serialized deletion vector, ascending. */
export async function decodeBitmap(bytes: Buffer): Promise<Uint32Array> {
  const bitmap = await bitmapOf(bytes)
  try {
    return bitmap.toUint32Array()
  } finally {
    bitmap.dispose()
  }
}

/** `base` is a serialized vector to add to. Its positions are never listed, so a large one costs little. */
export async function encodeBitmap(
  positions: readonly Uint32Array[],
  base?: Buffer,
): Promise<{ bytes: Buffer; cardinality: number }> {
  const bitmap = await bitmapOf(base)
  try {
    for (const each of positions) bitmap.addMany(each)
    bitmap.runOptimize()
    const header = Buffer.alloc(16)
    header.writeUInt32LE(PORTABLE_MAGIC, 0)
    header.writeBigUInt64LE(1n, 4)
    return { bytes: Buffer.concat([header, bitmap.serialize('portable')]), cardinality: bitmap.size }
  } finally {
    bitmap.dispose()
  }
}
