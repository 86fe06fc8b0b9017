import { ManualClock } from '@millrace/core'
import { codec, group, stream } from 'millrace'
import { World } from '../support/world.ts'

/** Kafka's retention would take records with older timestamps. */
export const START = Date.now()

/** A world on a manual clock, whose groups run a function of the test's for each record. */
export function rig(settings = {}) {
  const world = new World()
  const clock = new ManualClock(START)
  const input = stream(world.name('in'), codec.json())
  const output = stream(world.name('out'), codec.json())
  const name = world.name('g')
  const actions = []

  /** Each timer that is not in `handlers` emits its name, time and payload. */
  function define(options, handlers = {}) {
    let definition = group(name, { outputs: [output], ...options }).on(input, (ctx, index) => actions[index](ctx))
    for (const timer of Object.keys(options.timers ?? {})) {
      const report = (ctx, payload) => ctx.emit(output, ctx.key, [timer, ctx.timestamp - START, payload ?? null])
      definition = definition.onTimer(timer, handlers[timer] ?? report)
    }
    return definition
  }

  async function start(options, handlers = {}, more = {}) {
    const definition = define(options, handlers)
    const app = world.interceptedApp({ clock, partitions: 1, ...settings, ...more })
    const emitter = app.emitter(input)
    const view = definition.table && app.view(definition.table)
    app.processor(definition)
    await app.start()
    return {
      app,
      view,
      definition,
      counts: () => app.status().processors[0].counts,
      /** Gives what the action returned. */
      async run(key, action, sinceStart = clock.now() - START) {
        let result: unknown
        const index = actions.push((ctx) => (result = action(ctx))) - 1
        await emitter.emit(key, index, { timestamp: START + sinceStart })
        await app.drain()
        return result
      },
      moveTo(sinceStart) {
        clock.moveTo(START + sinceStart)
        return app.drain()
      },
      /** Stops the app, and gives its outputs. */
      async end() {
        await app.stop()
        return outputs()
      },
    }
  }

  const outputs = async () => (await world.read(output.name)).map(({ key, value }) => [key, ...JSON.parse(value)])
  return { world, clock, input, output, name, define, start, outputs }
}
