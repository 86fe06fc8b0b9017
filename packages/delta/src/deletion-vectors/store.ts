import { DeltaError } from '../errors.ts'
import type { FileAction } from '../log/actions.ts'
import type { Storage } from '../storage/storage.ts'

export async function readDeletionVector(storage: Storage, file: FileAction): Promise<Uint32Array> {
  if (!file.deletionVector) return new Uint32Array(0)
  throw new DeltaError('UNSUPPORTED', `${storage.describe(file.path)} needs the table feature deletionVectors.`)
}
