import { codec, group, stream } from 'millrace'
import { ones } from '../engine/counter.ts'
import { contents } from './support.ts'

/** A group that counts each key's records and visits. `before` runs first in the visitor, and may be async. */
export function visited(world, { before = () => {}, ...options } = {}) {
  const input = stream(world.name('input'), codec.json())
  const receipts = stream(world.name('receipts'), codec.json())
  const definition = group(world.name('tally'), {
    table: codec.json(),
    outputs: [receipts],
    visitors: { mark: codec.json() },
    ...options,
  })
    .on(input, (ctx, n) => {
      const { records, marks } = ctx.value() ?? { records: 0, marks: [] }
      if (n === 0) ctx.delete()
      else ctx.setValue({ records: records + n, marks })
    })
    .onVisit('mark', (ctx, mark) => {
      const { records, marks } = ctx.value()
      const finish = () => {
        ctx.setValue({ records, marks: [...marks, mark] })
        ctx.emit(receipts, ctx.key, mark)
      }
      const waiting = before(ctx, mark)
      return waiting instanceof Promise ? waiting.then(finish) : finish()
    })

  async function start(app = world.app()) {
    const [emitter, view] = [app.emitter(input), app.view(definition.table)]
    const progress = app.view(definition.visits)
    app.processor(definition)
    await app.start()
    const send = (pairs) => Promise.all(pairs.map(([key, n]) => emitter.emit(key, n)))
    return {
      app,
      view,
      progress,
      send,
      seed: (keys) => send(ones(keys)).then(() => app.drain()),
      visit: (mark) => app.visit(definition, 'mark', mark),
      drained: () => app.drain().then(() => contents(view)),
    }
  }
  return { definition, input, receipts, start }
}
