import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { silentLogger } from '@millrace/core'
import { embeddedLog } from '@millrace/embedded'
import { lockFolder } from '@millrace/level'

export async function openLog(folder, options = {}) {
  const logged = []
  const note = (fields, message) => logged.push({ ...fields, message })
  const log = embeddedLog({
    folder,
    lock: lockFolder,
    logger: { ...silentLogger, warn: note, error: note },
    ...options,
  })
  await log.connect()
  return { log, logged }
}

export const filesIn = (folder, ending) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(ending))
    .sort()
    .map((name) => join(folder, name))

export const bytesIn = (folder) =>
  [...filesIn(folder, '.segment'), ...filesIn(folder, '.journal')].reduce(
    (total, path) => total + (statSync(path, { throwIfNoEntry: false })?.size ?? 0),
    0,
  )
