import { MillraceError } from '@millrace/core'
import { expect, test } from 'vitest'
import { until } from '../support/until.ts'
import { aroundCommits, describeOnLog, onKafka, World } from '../support/world.ts'
import { allAt, counter, ones } from './counter.ts'

/** Notes each change as `[name, kind, partitions]`, in a list that several instances may share. */
function follow(app, changes, name = 'app') {
  app.on('assignment', (event) => {
    for (const kind of ['gained', 'revoked', 'lost'])
      if (event[kind].length > 0) changes.push([name, kind, event[kind]])
  })
  return app
}

describeOnLog('the assignment event', () => {
  test('comes before the first handler, and after the last commit of a stop', async () => {
    const world = new World()
    const seen = []
    const { input, start } = counter(world, { before: () => void seen.push('handled') })
    await world.createTopic(input.name, 1)
    await world.write(input.name, 0, [['a', '1']])
    const log = aroundCommits(async (commit) => {
      const offsets = await commit()
      seen.push('committed')
      return offsets
    })
    const { app, send, counts } = await start(follow(world.interceptedApp({ log, commitIntervalMs: 600_000 }), seen))
    await app.drain()
    await send([['a', 1]])
    await until('the record', () => counts().processed === 2)
    await app.stop()
    expect(seen[0]).toEqual(['app', 'gained', [0]])
    expect(seen.slice(-3)).toEqual(['handled', 'committed', ['app', 'revoked', [0]]])
  })

  test('reports the partitions of a failed commit as lost, and then as gained', async () => {
    const world = new World()
    const changes = []
    let failing = false
    const log = aroundCommits(async (commit) => {
      if (!failing) return commit()
      failing = false
      throw new MillraceError('COMMIT_INTERRUPTED', 'the test interrupted it')
    })
    const { send, drained } = await counter(world).start(follow(world.interceptedApp({ log }), changes))
    failing = true
    await send(ones(10))
    expect(await drained()).toEqual(allAt(10, 1))
    expect(changes).toEqual(['gained', 'lost', 'gained'].map((kind) => ['app', kind, [0, 1]]))
  })

  test.runIf(onKafka)('reports a handover on the old owner before the new one', async () => {
    const world = new World()
    const changes = []
    const { start } = counter(world)
    await start(follow(world.instance('first'), changes, 'first'))
    const second = await start(follow(world.instance('second'), changes, 'second'))
    await until('the handover', () => second.partitions().length === 1)
    const moved = second.partitions()
    await second.app.stop()
    await until('the return', () => changes.length === 5)
    expect(changes).toEqual([
      ['first', 'gained', [0, 1]],
      ['first', 'revoked', moved],
      ['second', 'gained', moved],
      ['second', 'revoked', moved],
      ['first', 'gained', moved],
    ])
  })
})
