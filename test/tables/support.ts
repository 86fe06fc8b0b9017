import { codec, group, stream, table } from 'millrace'
import { entriesOf } from '../support/world.ts'

export const contents = async (view) => Object.fromEntries(await entriesOf(view))

/** Writes entries with an app of its own. One without a value is a delete. */
export async function fill(world, topic, entries) {
  const app = world.app()
  const emitter = app.emitter(topic)
  await app.start()
  await Promise.all(
    entries.map(([key, value]) => (value === undefined ? emitter.delete(key) : emitter.emit(key, value))),
  )
  await app.stop()
}

/** Runs a group or a sink over what there is, and gives the error that stops it. */
export async function failureOf(app, processor) {
  app.processor(processor)
  await app
    .start()
    .then(() => app.drain())
    .then(() => app.stop())
    .catch(() => {})
  return app.done.then(
    () => Promise.reject(new Error('The app did not fail')),
    (error) => error,
  )
}

/** One table in two shapes, and a group that adds to it in each: a bare number of euros, then `{ cents }`. */
export function shapes(world, options = {}) {
  const name = world.name('balances')
  const deposits = stream(world.name('deposits'), codec.json())
  const first = table(name, codec.json())
  const second = table(name, codec.json(), { version: 2, migrate: (euros) => ({ cents: euros * 100 }) })
  const bank = (balances, add) =>
    group(world.name('bank'), { table: balances, ...options }).on(deposits, (ctx, euros) => {
      ctx.setValue(add(ctx.value(), euros))
    })
  return {
    name,
    deposits,
    first,
    second,
    firstBank: bank(first, (held = 0, euros) => held + euros),
    secondBank: bank(second, ({ cents } = { cents: 0 }, euros) => ({ cents: cents + euros * 100 })),
  }
}

export async function drained(app, ...processors) {
  for (const processor of processors) app.processor(processor)
  await app.start()
  await app.drain()
  return app
}
