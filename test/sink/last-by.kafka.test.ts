import { rmSync } from 'node:fs'
import { join } from 'node:path'
import kafkajs from 'kafkajs'
import { describe, expect, it, onTestFinished } from 'vitest'
import { startChild } from '../support/child.ts'
import { haveDeltaRs, readWithDeltaRs } from '../support/delta-rs.ts'
import { brokers } from '../support/kafka/shared-broker.ts'
import { tempFolder } from '../support/temp.ts'
import { until } from '../support/until.ts'
import { eventSink, modelOf, roundsOf } from './last-by-model.ts'
import { expectRows, newStream, rig } from './support.ts'

describe.skipIf(!brokers || !haveDeltaRs())('last-by tables on Kafka', () => {
  it('equal a naive model after two instances are paused, killed and lose their stores', async () => {
    const source = newStream(undefined, { partitions: 2 })
    const [location, byTime, byVersion] = [tempFolder(), tempFolder(), tempFolder()]
    const setup = rig(source, { ...eventSink(byTime, byVersion), location }, { kafka: { brokers }, partitions: 2 })
    const { emit } = await setup.start({ sink: false })
    const launch = (dataDir = tempFolder()) => {
      const options = JSON.stringify({ brokers, topic: source.name, dataDir, location, byTime, byVersion })
      return { dataDir, ...startChild(new URL('last-by-instance.ts', import.meta.url), [options]) }
    }
    const rounds = roundsOf(7, 5000, 8)
    const sent = []
    let feeding = true
    onTestFinished(() => {
      feeding = false
    })
    const feed = async () => {
      const batch = rounds.shift()
      sent.push(...batch)
      await emit(batch)
      return !feeding
    }
    const feeder = until('the end of the input', feed, 600_000)
    /** Waits until each of an instance's five processors owns `owned` partitions, and has since committed. */
    const working = async ({ reports }, owned) => {
      const from = reports.length
      const owning = () =>
        reports.slice(from).find((all) => all.length === 5 && all.every((each) => each.owned === owned))
      const before = await until(`${owned} partitions`, owning)
      await until('commits', () => reports.at(-1).every(({ commits }, at) => commits > (before[at].commits ?? 0)))
    }

    let [first, second] = [launch(), launch()]
    await Promise.all([working(first, 1), working(second, 1)])
    first.child.kill('SIGSTOP')
    await working(second, 2)
    first.child.kill('SIGCONT')
    await Promise.all([working(first, 1), working(second, 1)])
    await second.kill()
    rmSync(join(second.dataDir, 'stores'), { recursive: true })
    second = launch(second.dataDir)
    await working(second, 1)
    await first.kill()
    // This instance's drain must cover the partitions of the other too.
    const { app } = await setup.start({ app: { dataDir: tempFolder() } })
    feeding = false
    await feeder
    await app.drain()

    const appended = await readWithDeltaRs(location)
    expect(appended).toHaveLength(sent.length)
    const model = modelOf(sent, appended)
    await expectRows(byTime, model.byTime)
    await expectRows(byVersion, model.byVersion)
  })

  it('are filled again when all their topics are deleted, and refused when only some are', async () => {
    const location = tempFolder()
    const lastBy = { latest: { location, key: 'id', orderBy: 'v' } }
    const { source, run, failure } = rig(newStream(), { key: false, lastBy }, { kafka: { brokers }, partitions: 2 })
    const admin = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING }).admin()
    onTestFinished(() => admin.disconnect())
    const deleteTopics = async (...suffixes) => {
      const topics = suffixes.map((suffix) => `${source.name}.latest-${suffix}`)
      await admin.deleteTopics({ topics })
      await until('the topics to go', async () => !(await admin.listTopics()).some((name) => topics.includes(name)))
    }
    const rows = [
      { id: 'a', v: 2 },
      { id: 'b', v: 1 },
    ]
    await run(rows.map((row) => ['k', row]))
    await deleteTopics('rows')
    expect((await failure()).message).toContain('only some topics of last-by table latest were deleted')
    await expectRows(location, rows)
    await deleteTopics('loop', 'ranks', 'rows')
    await run([['k', { id: 'a', v: 1 }]])
    await expectRows(location, rows)
  })
})
