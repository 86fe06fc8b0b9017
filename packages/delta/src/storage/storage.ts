import { DeltaError, hasCode, messageOf } from '../errors.ts'

export interface FileInfo {
  path: string
  size: number
  modifiedAt: number
}

/** A file being written. Its calls must not overlap, and the file is complete and durable after `finish`. */
export interface Upload {
  write(bytes: Buffer): Promise<void>
  finish(lastBytes: Buffer): Promise<void>
  abort(): Promise<void>
}

/**
 * The files of one table. A path is relative to the table, with `/` between its parts and nothing escaped; to read, it
 * may also be absolute, as `resolve` gives it. Reading a file that is not there throws FILE_MISSING.
 */
export interface Storage {
  /** An absolute folder or an s3:// URL. */
  readonly location: string
  /** The full name of a file, for messages. */
  describe(path: string): string
  /** The path for an absolute, unescaped URL from the log: a relative one if the file lies within the table. */
  resolve(url: string): string
  read(path: string, range?: { start: number; end: number }): Promise<Buffer>
  /** The last `length` bytes or the whole of a shorter file, and where they start. */
  readTail(path: string, length: number): Promise<{ bytes: Buffer; start: number }>
  stat(path: string): Promise<FileInfo | undefined>
  /** Files in order of name. `after` is a name within the folder. */
  list(folder: string, options?: { after?: string; recursive?: boolean }): AsyncIterable<FileInfo>
  /** Creates or replaces a file, atomically. */
  put(path: string, bytes: Buffer): Promise<void>
  /** Creates a file atomically; false if someone else has. `bytes` must be unique. Throws COMMIT_UNKNOWN if unsure. */
  putIfAbsent(path: string, bytes: Buffer): Promise<boolean>
  upload(path: string): Upload
  /** Deletes in the order given, and ignores what is gone already. */
  delete(paths: readonly string[]): Promise<void>
}

export function fileMissing(file: string): DeltaError {
  return new DeltaError('FILE_MISSING', `${file} is missing. It may have been vacuumed, cleaned up or deleted by hand.`)
}

export function commitUnknown(file: string, cause: unknown): DeltaError {
  const advice = 'Look at the table before writing the same rows again, or write with a txn so that a repeat is safe.'
  return new DeltaError('COMMIT_UNKNOWN', `${file} may or may not have been written (${messageOf(cause)}). ${advice}`, {
    cause,
  })
}

export async function readIfPresent(storage: Storage, path: string): Promise<Buffer | undefined> {
  try {
    return await storage.read(path)
  } catch (error) {
    if (hasCode(error, 'FILE_MISSING')) return undefined
    throw error
  }
}
