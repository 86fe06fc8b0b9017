import { unescape as decodeLeniently } from 'node:querystring'
import { DeltaError } from '../errors.ts'
import type { Storage } from '../storage/storage.ts'
import { deletionVectorId, type FileAction } from './actions.ts'

export const LOG = '_delta_log'
export const LAST_CHECKPOINT = `${LOG}/_last_checkpoint`

export const padVersion = (version: number): string => String(version).padStart(20, '0')
export const commitPath = (version: number): string => `${LOG}/${padVersion(version)}.json`
export const checkpointPath = (version: number): string => `${LOG}/${padVersion(version)}.checkpoint.parquet`

/** The version that a file of the log belongs to, and the rest of its name. */
export function parseLogName(path: string): { version: number; suffix: string } | undefined {
  const match = /(?:^|\/)(\d{20})\.([^/]+)$/.exec(path)
  return match ? { version: Number(match[1]), suffix: match[2] as string } : undefined
}

/** Writers escape different characters, so paths are compared decoded. */
export function decodePath(uri: string): string {
  return uri.includes('%') ? decodeLeniently(uri) : uri
}

export function encodePath(path: string): string {
  return encodeURIComponent(path).replaceAll('%2F', '/').replaceAll('%3D', '=')
}

export const isAbsoluteUri = (uri: string): boolean => /^([a-z][a-z0-9+.-]*:)?\//i.test(uri)

/** Where storage keeps the file that a URI in the log names. */
export function storagePath(storage: Storage, uri: string): string {
  const path = decodePath(uri)
  if (isAbsoluteUri(uri)) return storage.resolve(path)
  if (path.startsWith('/') || path.split('/').includes('..')) {
    throw new DeltaError(
      'FILE_DAMAGED',
      `The log of ${storage.location} has a relative path that leaves the table: ${uri}`,
    )
  }
  return path.replace(/^(\.\/)+/, '')
}

/** A logical file is a data file with one particular deletion vector. */
export function logicalFileId(file: FileAction): string {
  return `${decodePath(file.path)}\n${deletionVectorId(file)}`
}
