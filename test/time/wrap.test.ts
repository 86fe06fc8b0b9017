import { setImmediate as nextTurn } from 'node:timers/promises'
import { codec, group, stream } from 'millrace'
import { describe, expect, test } from 'vitest'
import { World } from '../support/world.ts'

/** Runs one record through a handler that emits twice and then calls `then`. */
async function wrapped(wrap, then = () => {}, options = {}) {
  const world = new World()
  const [input, output] = ['in', 'out'].map((name) => stream(name, codec.string, { partitions: 1 }))
  const app = world.app()
  const emitter = app.emitter(input)
  const errors = []
  app.on('recordError', ({ error }) => errors.push(error.message))
  app.processor(
    group('g', { outputs: [output], timers: { soon: {} }, onError: 'skip', wrap, ...options })
      .on(input, (ctx) => {
        ctx.emit(output, 'k', 'plain')
        ctx.emit(output, 'k', 'own', { headers: { trace: 'mine' } })
        return then(ctx)
      })
      .onTimer('soon', () => {}),
  )
  await app.start()
  await emitter.emit('k', '', { headers: { trace: 'in' } })
  await app.drain()
  await app.stop()
  const outputs = (await world.read(output.name)).map(({ value, headers }) => `${value} ${headers.trace}`)
  return { outputs, errors }
}

describe('wrap', () => {
  test('sees every try of records and jobs, reads their headers and adds to their outputs', async () => {
    const runs = []
    const wrap = (run, info) => {
      info.outputHeaders.trace = `${info.headers.trace}.${info.attempt}`
      runs.push([info.group, info.kind, info.name, info.key, info.offset, info.attempt])
      expect(run()).toBeUndefined()
    }
    const then = (ctx) => {
      if (runs.length === 1) throw new Error('once')
      ctx.setTimer('soon', 0)
    }
    const { outputs } = await wrapped(wrap, then, { retry: { attempts: 1, delayMs: 0 } })
    expect(outputs).toEqual(['plain in.2', 'own mine'])
    expect(runs).toEqual([
      ['g', 'record', 'in', 'k', 0, 1],
      ['g', 'record', 'in', 'k', 0, 2],
      ['g', 'timer', 'soon', 'k', -1, 1],
    ])
  })

  test('may be async', async () => {
    const outcome = await wrapped((run) => nextTurn().then(run))
    expect(outcome).toEqual({ outputs: ['plain undefined', 'own mine'], errors: [] })
  })

  const fail = () => {
    throw new Error('its own fault')
  }
  const swallow = (run) => {
    try {
      run()
    } catch {}
  }
  test.each([
    ['swallows an error', swallow, fail, 'its own fault'],
    ['drops a promise that rejects', swallow, () => nextTurn().then(fail), 'its own fault'],
    ['throws afterwards', (run) => [run(), fail()], () => nextTurn().then(fail), 'its own fault'],
    ['does not call run', () => {}, undefined, 'without calling run()'],
    ['calls run twice', (run) => [run(), run()], undefined, 'twice'],
  ])('commits nothing when it %s', async (_, wrap, then, message) => {
    expect(await wrapped(wrap, then)).toEqual({ outputs: [], errors: [expect.stringContaining(message)] })
  })
})
