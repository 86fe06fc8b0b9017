import { crc32 } from 'node:zlib'
import { damaged } from '../errors.ts'
import type { DeletionVectorDescriptor, FileAction } from '../log/actions.ts'
import { encodePath, storagePath } from '../log/paths.ts'
import type { Storage } from '../storage/storage.ts'
import { decodeBitmap } from './bitmap.ts'
import { decodeZ85 } from './z85.ts'

const NONE = new Uint32Array(0)

export const vectorFileName = (uuid: string): string => `deletion_vector_${uuid}.bin`

/** The file that holds a deletion vector; undefined for one that is inline. */
export function vectorPath(
  storage: Storage,
  { storageType, pathOrInlineDv }: DeletionVectorDescriptor,
): string | undefined {
  if (storageType === 'i') return undefined
  if (storageType === 'p') return storagePath(storage, pathOrInlineDv)
  if (storageType !== 'u') throw new Error(`"${storageType}" is no storage type`)
  const uuid = decodeZ85(pathOrInlineDv.slice(-20))
    .toString('hex')
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
  const folder = pathOrInlineDv.slice(0, -20)
  return storagePath(storage, encodePath(`${folder}${folder && '/'}${vectorFileName(uuid)}`))
}

async function readStored(
  storage: Storage,
  path: string,
  { offset, sizeInBytes }: DeletionVectorDescriptor,
): Promise<Buffer> {
  // Byte 0 is the file's format version, so a vector that has no offset starts after it.
  const start = offset || 1
  const framed = await storage.read(path, { start, end: start + sizeInBytes + 8 })
  if (framed.length < sizeInBytes + 8 || framed.readUInt32BE(0) !== sizeInBytes)
    throw new Error('its size is not what the log says')
  const bytes = framed.subarray(4, -4)
  if (crc32(bytes) !== framed.readUInt32BE(sizeInBytes + 4)) throw new Error('it fails its checksum')
  return bytes
}

/** The positions of a file's deleted rows, ascending. */
export async function readDeletionVector(storage: Storage, file: FileAction): Promise<Uint32Array> {
  const vector = file.deletionVector
  if (!vector) return NONE
  let path: string | undefined
  try {
    path = vectorPath(storage, vector)
    const bytes = path
      ? await readStored(storage, path, vector)
      : decodeZ85(vector.pathOrInlineDv).subarray(0, vector.sizeInBytes)
    const positions = await decodeBitmap(bytes)
    if (positions.length === vector.cardinality) return positions
    throw new Error(`it holds ${positions.length} rows, and the log says ${vector.cardinality}`)
  } catch (error) {
    throw damaged(path ? storage.describe(path) : `The deletion vector of ${storage.describe(file.path)}`, error)
  }
}
