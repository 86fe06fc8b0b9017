import { ConfigResourceTypes } from 'kafkajs'
import { beforeAll, describe, expect, test } from 'vitest'
import { until } from '../support/until.ts'
import {
  buildGoka,
  canRunGoka,
  clickCounter,
  contentsOfGoka,
  countsAfter,
  someClicks,
  startGoka,
} from './goka-support.ts'
import { contentsOf, eventually, progressOf } from './support.ts'

const records = someClicks(6000)
const twice = countsAfter([...records, ...records])

/** A Goka group that runs, and the steps of docs/migration.md. */
async function gokaGroup(options = {}, flags = []) {
  const { world, clicks, counter } = await clickCounter(options)
  const loop = `${counter.name}-loop`
  const startTheirs = (...more) => startGoka(...more, 'count', counter.name, clicks.name)
  const theirs = await startTheirs(...flags)
  const emitter = await startGoka('emit', clicks.name)
  return {
    theirs,
    startTheirs,
    emit: () => emitter.ask(records),
    startGokaView: () => startGoka('view', counter.table.name),
    progress: () => Promise.all([clicks.name, loop].map((topic) => progressOf(counter.name, topic))),
    describe: () => world.withAdmin(async (admin) => (await admin.describeGroups([counter.name])).groups[0]),
    keepLoopRecords() {
      const configEntries = [{ name: 'retention.ms', value: '-1' }]
      const resources = [{ type: ConfigResourceTypes.TOPIC, name: loop, configEntries }]
      return world.withAdmin(async (admin) => {
        await admin.alterConfigs({ resources })
        await world.withLog((log) =>
          until('the new retention', async () => (await log.topicSettings([loop]))[0]['retention.ms'] === '-1'),
        )
      })
    },
    async startOurs() {
      const app = world.app()
      const view = app.view(counter.table)
      app.processor(counter)
      await app.start()
      return { app, counts: () => app.drain().then(() => contentsOf(view)) }
    },
  }
}

const refusal = { code: 'BROKER_REFUSED', message: expect.stringContaining('Another kind of consumer') }

describe.skipIf(!canRunGoka)('taking over a Goka group', () => {
  beforeAll(buildGoka)

  test.each(['at-least-once', 'exactly-once'])(
    'goes on %s from its offsets, its table and its unfinished loop',
    async (guarantee) => {
      const group = await gokaGroup({ guarantee }, ['-stop-after', '8000'])
      await group.keepLoopRecords()
      await group.emit()
      await eventually(async () => (await group.progress())[1].committed).toBe(records.length - 1)
      await group.emit()
      await group.theirs.ended()
      // Otherwise starting from either end of a topic would pass too.
      for (const { committed, end } of await group.progress()) {
        expect(committed).toBeGreaterThan(0)
        expect(committed).toBeLessThan(end)
      }

      const ours = await group.startOurs()
      expect(await ours.counts()).toEqual(twice)
    },
  )

  test("Goka's views follow throughout, and Goka can take the group back", async () => {
    const group = await gokaGroup()
    const view = await group.startGokaView()
    await group.keepLoopRecords()
    await group.emit()
    await group.theirs.stop()

    const ours = await group.startOurs()
    await group.emit()
    await eventually(() => contentsOfGoka(view)).toEqual(twice)
    await ours.app.stop()

    await group.emit()
    await group.startTheirs()
    await eventually(() => contentsOfGoka(view)).toEqual(countsAfter([...records, ...records, ...records]))
  })

  test('is refused while the loop can expire or Goka is in the group, and Goka goes on unharmed', async () => {
    const group = await gokaGroup()
    await group.emit()
    await expect(group.startOurs()).rejects.toMatchObject({
      code: 'TOPICS_INVALID',
      message: expect.stringMatching(/-loop has retention.ms=3600000.*Set it to -1/),
    })
    await group.keepLoopRecords()
    const [{ memberId }] = (await group.describe()).members
    await Promise.all([expect(group.startOurs()).rejects.toMatchObject(refusal), group.emit()])
    expect(await group.describe()).toMatchObject({ state: 'Stable', members: [{ memberId }] })

    const view = await group.startGokaView()
    await eventually(() => contentsOfGoka(view)).toEqual(twice)
    await group.theirs.stop()
    expect(await (await group.startOurs()).counts()).toEqual(twice)
  })

  test('after a crash of Goka, is refused until its session ends, and then may count twice but loses nothing', async () => {
    const group = await gokaGroup()
    await group.keepLoopRecords()
    await group.emit()
    await eventually(async () => (await group.progress())[1].committed).toBe(records.length - 1)
    await group.emit()
    await group.theirs.kill()
    await expect(group.startOurs()).rejects.toMatchObject(refusal)

    const attempt = () => group.startOurs().catch((error) => void expect(error).toMatchObject(refusal))
    const counts = await (await until("the end of Goka's session", attempt)).counts()
    const parts = (count = 0n) => [count % 1_000_000n, count / 1_000_000n]
    const isShort = ([key, count]) => parts(count).some((part, index) => parts(counts[key])[index] < part)
    expect(Object.entries(twice).filter(isShort)).toEqual([])
  })
})
