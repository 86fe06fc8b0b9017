import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { haveDeltaRs } from '../support/delta-rs.ts'
import { haveS3, startS3 } from '../support/s3.ts'
import { startS3Proxy } from '../support/s3-proxy.ts'
import { until } from '../support/until.ts'
import { changes, expectRows, mirrorOf, newTable, rig } from './support.ts'

const isCommit = ({ method, url }) => method === 'PUT' && /_delta_log\/\d+\.json/.test(url)

describe.skipIf(!haveDeltaRs() || !haveS3())('a sink on S3', () => {
  let s3
  beforeAll(async () => {
    s3 = await startS3()
  })
  afterAll(() => s3.stop())

  it.each([
    ['append', (records) => records.map(([key, value]) => ({ key, n: value?.n ?? null }))],
    ['mirror', mirrorOf],
  ])('in %s mode writes each record once through lost replies and an outage', async (mode, rowsOf) => {
    const proxy = await startS3Proxy(s3.endpoint)
    onTestFinished(proxy.stop)
    const { location, warnings, start } = rig(newTable(), { mode, location: s3.newLocation(), storage: proxy.storage })
    const { write } = await start()
    const rounds = [0, 1, 2, 3].map((round) => changes(round, 60, 40))
    await write(rounds[0])

    const faults = ['drop-reply']
    proxy.plan = (request) => (isCommit(request) ? faults.shift() : undefined)
    await write(rounds[1])
    expect(faults).toEqual([])

    // The commit is stored, and then nothing is answered, so the sink cannot know that it was.
    proxy.plan = (request) => {
      if (!isCommit(request)) return undefined
      proxy.plan = () => ({ status: 403 })
      return 'drop-reply'
    }
    const written = write(rounds[2])
    await until('a failure', () => warnings.some(({ reason }) => /may or may not have been written/.test(reason)))
    proxy.plan = () => undefined
    await written
    await write(rounds[3])
    await expectRows(location, rowsOf(rounds.flat()), s3.deltaRs)
  })
})
