import { readdirSync, statSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { onTestFinished, vi } from 'vitest'
import { LocalStorage } from '../../packages/delta/src/storage/local.ts'
import { upTo } from './support.ts'

export const HOUR = 3_600_000

export const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((path) => statSync(join(folder, path), { throwIfNoEntry: false })?.isFile())
    .sort()

export const dataFilesIn = (folder) => filesIn(folder).filter((path) => !/^_(delta_log|millrace)\//.test(path))

export const checkpointsOf = (location) =>
  readdirSync(join(location, '_delta_log'))
    .filter((name) => /^\d+\.checkpoint\.parquet$/.test(name))
    .map((name) => Number.parseInt(name, 10))

export function backdate(folder, ms, paths = filesIn(folder)) {
  const time = new Date(Date.now() - ms)
  for (const path of paths) utimesSync(join(folder, path), time, time)
}

/** Runs `work` with the clock set back, and gives the files in `folder` that time. */
export async function inThePast(ms, folder, work) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - ms, shouldAdvanceTime: true })
  try {
    await work()
  } finally {
    vi.useRealTimers()
  }
  backdate(folder, ms)
}

/** Until the test ends, every such call on a local table goes through `around(call, location, ...arguments)`. */
export function aroundStorage(method, around) {
  const real = LocalStorage.prototype[method]
  LocalStorage.prototype[method] = function (...args) {
    return around(() => real.apply(this, args), this.location, ...args)
  }
  onTestFinished(() => {
    LocalStorage.prototype[method] = real
  })
}

export const numbered = (count, from = 0) => upTo(count).map((index) => [`k${from + index}`, { n: from + index }])
export const rowsOf = (records) => records.map(([key, value]) => ({ key, ...value }))

/** A commit for each record. */
export async function writeEach({ write }, records) {
  for (const record of records) await write([record])
}
