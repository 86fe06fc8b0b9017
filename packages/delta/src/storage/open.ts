import { fileURLToPath } from 'node:url'
import { DeltaError } from '../errors.ts'
import { LocalStorage } from './local.ts'
import type { Storage } from './storage.ts'

/** An `S3Client` of @aws-sdk/client-s3, or the configuration for one. */
export type StorageOptions = object

export async function openStorage(location: string, _options?: StorageOptions): Promise<Storage> {
  if (typeof location !== 'string' || location === '') {
    throw new DeltaError('INVALID_ARGUMENT', 'A table location is a folder, a file:// URL or an s3:// URL.')
  }
  if (location.startsWith('file:')) return new LocalStorage(fileURLToPath(location))
  const scheme = /^([a-z][a-z0-9+.-]+):\/\//i.exec(location)?.[1]
  if (!scheme) return new LocalStorage(location)
  throw new DeltaError('UNSUPPORTED', `Cannot open ${location}: ${scheme}:// is not supported. Use a folder.`)
}
