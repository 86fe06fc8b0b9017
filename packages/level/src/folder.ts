import { writeFileSync } from 'node:fs'
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { MillraceError } from '#core'
import { Damage } from './faults.ts'

// Both facts are the names of empty files, which cannot be torn and need no free block.
const FORMAT = 1
const DAMAGED = 'damaged'

/** Makes the folder, and refuses a newer format before anything else reads or repairs it. */
export async function prepareFolder(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true })
  const names = await readdir(folder)
  const format = Math.max(0, ...names.map((name) => Number(/^format-(\d+)$/.exec(name)?.[1] ?? 0)))
  if (format > FORMAT) {
    throw new MillraceError(
      'UNSUPPORTED_FORMAT',
      `The store in ${folder} has format ${format}, and this version of Millrace reads up to ${FORMAT}. ` +
        'Upgrade Millrace, or delete that folder to rebuild the store from the log.',
    )
  }
  if (names.includes(DAMAGED)) throw new Damage('it was marked as damaged when it was last used')
  if (format === 0) await writeFile(join(folder, `format-${FORMAT}`), '')
}

export function markDamaged(folder: string): void {
  try {
    writeFileSync(join(folder, DAMAGED), '')
  } catch {
    // The caller is already reporting a fault, and the next open checks every file anyway.
  }
}

/** The mark goes last, so that a store that was half deleted is never opened. */
export async function deleteStore(folder: string): Promise<void> {
  markDamaged(folder)
  for (const name of await readdir(folder).catch(() => [])) {
    if (name !== DAMAGED) await rm(join(folder, name), { recursive: true, force: true })
  }
  await rm(folder, { recursive: true, force: true })
}
