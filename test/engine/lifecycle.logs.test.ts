import { deferred } from '@millrace/core'
import { codec, table } from 'millrace'
import { expect, test } from 'vitest'
import { until } from '../support/until.ts'
import { aroundCommits, describeOnLog, World } from '../support/world.ts'
import { counter } from './counter.ts'

/** A counter whose handler waits at a gate. */
function gated(world) {
  const [entered, gate] = [deferred(), deferred()]
  const before = () => {
    entered.resolve()
    return gate.promise
  }
  return { entered: entered.promise, open: gate.resolve, ...counter(world, { before }) }
}

describeOnLog('an app', () => {
  test('goes through its states once', async () => {
    const world = new World()
    const { app } = counter(world).wire(world.app())
    await expect(app.drain()).rejects.toThrow('Call app.start() first')
    const started = app.start()
    expect(app.status().state).toBe('starting')
    expect(() => app.view(table('late', codec.string))).toThrow('must be called before app.start()')
    await Promise.all([started, app.start(), app.drain()])
    expect(app.status()).toMatchObject({
      state: 'running',
      processors: [{ partitions: [{ state: 'running' }, { state: 'running' }] }],
    })
    await Promise.all([app.stop(), app.stop(), app.done])
    expect(app.status().state).toBe('stopped')
    await expect(app.start()).rejects.toMatchObject({ code: 'INVALID_STATE' })
  })

  test('refuses a data folder that another app holds, and leaves that app running', async () => {
    const world = new World()
    const { start, wire } = counter(world)
    const first = await start()
    await expect(wire(world.app()).app.start()).rejects.toMatchObject({
      code: 'DATA_DIR_LOCKED',
      message: expect.stringContaining(world.dataDir),
    })
    await first.send([['k', 1]])
    expect(await first.drained()).toEqual({ k: 1 })
  })

  test('can be stopped while it waits to start', async () => {
    const world = new World()
    const app = world.app()
    app.view(table(world.name('never'), codec.string))
    const started = app.start().catch((error) => error.code)
    await until('the wait', () => world.logged(/Waiting for the writer/))
    await app.stop()
    expect(await started).toBe('INVALID_STATE')
    await app.done
  })

  test('a stop lets the running handler finish, commits it, and begins no other', async () => {
    const world = new World()
    const { start, entered, open, history } = gated(world)
    const { app, send } = await start()
    await send([
      ['k', 1],
      ['k', 2],
    ])
    await entered
    const stopped = app.stop()
    await new Promise(setImmediate)
    open()
    await stopped
    expect(await history()).toEqual({ k: [1] })
  })

  test('a stop leaves a stuck handler behind, whose record then counts once', async () => {
    const world = new World()
    const { start, entered, open, history } = gated(world)
    const first = await start()
    await first.send([['k', 1]])
    await entered
    await first.app.stop({ timeout: 3000 })
    expect(world.logged(/offset 0 is still running/)).toBe(true)
    open()
    const second = await start()
    expect(await second.drained()).toEqual({ k: 1 })
    await second.app.stop()
    expect(await history()).toEqual({ k: [1] })
  })

  test('a stop that cannot commit in time says so', async () => {
    const world = new World()
    const committing = deferred()
    const hang = () => {
      committing.resolve()
      return new Promise(() => {})
    }
    const { start } = counter(world)
    const first = await start(world.interceptedApp({ log: aroundCommits(hang) }))
    await first.send([['k', 1]])
    await committing.promise
    await expect(first.app.stop({ timeout: 200 })).rejects.toMatchObject({ code: 'TIMED_OUT' })
    expect(await (await start()).drained()).toEqual({ k: 1 })
  })

  test('drain gives way to its signal, and the app goes on', async () => {
    const world = new World()
    const { start, entered, open } = gated(world)
    const { app, send, drained } = await start()
    await send([['k', 1]])
    const impatience = new AbortController()
    const draining = app.drain({ signal: impatience.signal })
    await entered
    impatience.abort('enough')
    await expect(draining).rejects.toBe('enough')
    open()
    expect(await drained()).toEqual({ k: 1 })
  })

  test('drain covers emits that were not awaited', async () => {
    const world = new World()
    const { emitter, drained } = await counter(world).start()
    for (let sent = 0; sent < 1000; sent++) emitter.emit('k', 1)
    expect(await drained()).toEqual({ k: 1000 })
  })
})
