// The failure of production.test.ts that takes long enough to run beside the others.
import { open } from 'node:fs/promises'
import { expect, it, onTestFinished, vi } from 'vitest'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { aroundStorage, numbered } from './maintenance-support.ts'
import { newStream, rig } from './support.ts'

/** Counts the calls on a table's storage, a listed file as a call, and the bytes read and written. */
function meterStorage() {
  const cost = { calls: 0, bytes: 0 }
  const charge = (...buffers) => {
    cost.calls++
    for (const buffer of buffers) if (Buffer.isBuffer(buffer)) cost.bytes += buffer.length
  }
  for (const method of ['read', 'readTail', 'stat', 'put', 'putIfAbsent', 'delete']) {
    aroundStorage(method, async (call, _location, _path, given) => {
      let result
      try {
        result = await call()
        return result
      } finally {
        charge(given, result, result?.bytes)
      }
    })
  }
  aroundStorage('list', async function* (call) {
    charge()
    for await (const file of call()) {
      charge()
      yield file
    }
  })
  aroundStorage('upload', (call) => {
    const upload = call()
    const metered = (send) => (bytes) => charge(bytes) ?? send(bytes)
    return { ...upload, write: metered(upload.write), finish: metered(upload.finish) }
  })
  return cost
}

/** Durability is not what is counted, and 30,000 syncs would take minutes. */
async function skipSyncs() {
  const handle = await open(new URL(import.meta.url))
  const spies = ['sync', 'datasync'].map((name) => vi.spyOn(Object.getPrototypeOf(handle), name).mockResolvedValue())
  await handle.close()
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore()
  })
}

it.skipIf(!haveDeltaRs())(
  '6,000 commits: flat cost per commit, maintenance included',
  { timeout: 600_000 },
  async () => {
    await skipSyncs()
    const cost = meterStorage()
    const { location, start } = rig(newStream(undefined, { partitions: 1 }), { schema: { n: 'long' } })
    const { app, write, counts } = await start()
    const thousands = []
    for (let from = 0; from < 6000; from += 1000) {
      for (const record of numbered(1000, from)) await write([record])
      thousands.push({ ...cost })
      Object.assign(cost, { calls: 0, bytes: 0 })
    }
    expect(counts()).toMatchObject({ commits: 6000, maintenanceFailures: 0 })
    expect(counts().checkpoints).toBeGreaterThan(60)
    expect(counts().filesCompacted).toBeGreaterThan(5000)
    await app.stop()
    const [first, last] = [thousands[0], thousands[5]]
    expect(last.calls / first.calls).toBeLessThan(1.2)
    expect(last.bytes / first.bytes).toBeLessThan(1.5)
    expect(await readWithDeltaRs(location)).toHaveLength(6000)
  },
)
