import { codec, group, stream } from 'millrace'
import { entriesOf } from '../support/world.ts'

/** A group that sums numbers by key, and emits each running total. `before` runs first in its handler. */
export function counter(world, { before = () => {}, ...options } = {}) {
  const input = stream(world.name('numbers'), codec.json())
  const totals = stream(world.name('totals'), codec.json())
  const add = (ctx, number) => {
    const total = (ctx.value() ?? 0) + number
    ctx.setValue(total)
    ctx.emit(totals, ctx.key, total)
  }
  const sums = group(world.name('sums'), { table: codec.json(), outputs: [totals], ...options }).on(
    input,
    (ctx, number) => {
      const waiting = before(ctx, number)
      return waiting instanceof Promise ? waiting.then(() => add(ctx, number)) : add(ctx, number)
    },
  )

  /** Declares the group on an app, with an emitter and a view. */
  function wire(app) {
    const emitter = app.emitter(input)
    const view = app.view(sums.table)
    app.processor(sums)
    return {
      app,
      emitter,
      view,
      send: (pairs) => Promise.all(pairs.map(([key, number]) => emitter.emit(key, number))),
      counts: () => app.status().processors[0].counts,
      partitions: () => running(app),
      async drained() {
        await app.drain()
        return Object.fromEntries(await entriesOf(view))
      },
    }
  }

  async function start(app = world.app()) {
    const wired = wire(app)
    await app.start()
    return wired
  }

  /** The running totals that were committed for each key, in order. */
  async function history() {
    const byKey = {}
    for (const { key, value } of await world.read(totals.name)) byKey[key] = [...(byKey[key] ?? []), Number(value)]
    return byKey
  }

  return { input, totals, sums, wire, start, history }
}

export const running = (app) =>
  (app.status().processors[0]?.partitions ?? []).filter(({ state }) => state === 'running').map((p) => p.partition)

/** A 1 for each of so many keys. */
export const ones = (keys: number) => Array.from({ length: keys }, (_, index) => [`key-${index}`, 1])

export const allAt = (keys: number, value) => Object.fromEntries(ones(keys).map(([key]) => [key, value]))
