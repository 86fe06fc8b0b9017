import { type FileHandle, open } from 'node:fs/promises'
import { MillraceError } from '#core'

export async function withFile<T>(path: string, flags: string, use: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await open(path, flags)
  try {
    return await use(file)
  } finally {
    await file.close()
  }
}

/** A write may be short, such as the one that fills the disk. The next one then gives the reason. */
export async function writeFully(file: FileHandle, bytes: Buffer, position: number): Promise<void> {
  for (let done = 0; done < bytes.length; ) {
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten
  }
}

/** Makes the names in a folder durable. Windows cannot open a folder, and journals its names by itself. */
export async function syncFolder(folder: string): Promise<void> {
  if (process.platform !== 'win32') await withFile(folder, 'r', (file) => file.sync())
}

export const isMissing = (error: unknown): boolean => (error as NodeJS.ErrnoException).code === 'ENOENT'

export function damagedFile(path: string, what: string): MillraceError {
  return new MillraceError(
    'CORRUPT_RECORD',
    `The embedded log's file ${path} is damaged: ${what}. Restore the data folder from a backup, and check the disk.`,
  )
}

export const numbered = (number: number, ending: string): string => `${String(number).padStart(10, '0')}.${ending}`
