import { readdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { hostname } from 'node:os'
import { join } from 'node:path'
import { lockFolder } from '@millrace/level'
import { expect, it } from 'vitest'
import { startChild } from '../../../test/support/child.ts'
import { tempFolder } from '../../../test/support/temp.ts'
import { until } from '../../../test/support/until.ts'

async function lockInChild(folder) {
  const child = startChild(new URL('child.ts', import.meta.url), ['lock', folder])
  return { ...child, answer: await until('an answer', () => child.reports[0]) }
}

const heldBy = (folder, pid) => ({
  code: 'DATA_DIR_LOCKED',
  message: expect.stringContaining(`${folder} is in use by process ${pid} on ${hostname()}`),
})

it('names the process that holds a folder, and ends with that process', async () => {
  const folder = join(tempFolder(), 'not', 'yet')
  const holder = await lockInChild(folder)
  expect(holder.answer).toBe('locked')
  await expect(lockFolder(folder)).rejects.toMatchObject(heldBy(folder, holder.child.pid))
  await holder.kill()
  await (await lockFolder(folder)).release()
})

it('still keeps other processes out after refusing this one, by any path', async () => {
  const folder = tempFolder()
  const link = join(tempFolder(), 'link')
  symlinkSync(folder, link)
  const lock = await lockFolder(folder)
  await expect(lockFolder(folder)).rejects.toMatchObject(heldBy(folder, process.pid))
  await expect(lockFolder(link)).rejects.toMatchObject(heldBy(link, process.pid))
  expect((await lockInChild(folder)).answer).toBe('DATA_DIR_LOCKED')
  await lock.release()
  expect((await lockInChild(folder)).answer).toBe('locked')
})

it('has one winner in a race, whose second release leaves the next holder alone', async () => {
  const folder = tempFolder()
  const outcomes = await Promise.allSettled(Array.from({ length: 8 }, () => lockFolder(folder)))
  const winners = outcomes.filter(({ status }) => status === 'fulfilled')
  expect(winners).toHaveLength(1)
  await winners[0].value.release()
  const next = await lockFolder(folder)
  await winners[0].value.release()
  await expect(lockFolder(folder)).rejects.toMatchObject(heldBy(folder, process.pid))
  await next.release()
})

it('works when a power cut has left its own files damaged', async () => {
  const folder = tempFolder()
  await (await lockFolder(folder)).release()
  const home = join(folder, '.lock', 'process')
  for (const name of readdirSync(home)) writeFileSync(join(home, name), 'torn')
  const lock = await lockFolder(folder)
  expect((await lockInChild(folder)).answer).toBe('DATA_DIR_LOCKED')
  await lock.release()
})

it('says why a folder cannot be used', async () => {
  const file = join(tempFolder(), 'file')
  writeFileSync(file, '')
  await expect(lockFolder(file)).rejects.toMatchObject({
    code: 'STORAGE_FAILED',
    message: expect.stringContaining(file),
  })
})
