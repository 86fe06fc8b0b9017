import { randomUUID } from 'node:crypto'
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { diskError, rule } from '#core'

/** Kafka's rule for `group.instance.id`. */
export const anInstanceId = rule(
  '1 to 200 letters, digits, dots, dashes and underscores',
  (value) => typeof value === 'string' && /^(?!\.\.?$)[\w.-]{1,200}$/.test(value),
)

/**
 * The id that this folder's last process had. Under it a restart replaces that process in its groups and ends its
 * open transactions at once. Losing the file costs only that, so a missing or damaged one is simply written anew.
 */
export async function storedInstanceId(dataDir: string): Promise<string> {
  const path = join(dataDir, 'instance-id')
  const stored = await readFile(path, 'utf8').catch(() => '')
  if (anInstanceId.test(stored.trim())) return stored.trim()
  const id = randomUUID()
  await writeFile(path, `${id}\n`).catch((error) => Promise.reject(diskError(dataDir, error)))
  return id
}
