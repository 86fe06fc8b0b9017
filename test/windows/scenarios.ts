// Random groups, run on a rig: { name, start(groups, inputs), send(records), restart(), entries(table), stop(), read(topic) }.
import { setImmediate as nextTurn } from 'node:timers/promises'
import { codec, group, stream } from 'millrace'
import { expect } from 'vitest'
import { eventsOf, joinModel, randomOf, windowModel } from './model.ts'

/** Outputs take their event times, which are in 1970, and Kafka would delete them for their age. */
export const keptForEver = { settings: { 'retention.ms': -1 } }
const json = codec.json()
const timestamp = ({ at }) => at
const sorted = (items) => items.map((item) => JSON.stringify(item)).sort()
const byPartition = (records) =>
  [...new Set(records.map(({ partition }) => partition))].map((partition) =>
    records.filter((record) => record.partition === partition).map(({ value }) => value),
  )

/** How handlers run: at once, or async and of uneven length, alone or many together. Some fail once, after their work. */
function mannerOf(seed: number) {
  const random = randomOf(-seed)
  const concurrency = [undefined, undefined, 4, 64][seed % 4]
  const failed = new Set()
  const work = (handler, ctx, ...rest) => {
    handler(ctx, ...rest)
    if (failed.has(ctx.id) || random(15) > 0) return
    failed.add(ctx.id)
    throw new Error('once')
  }
  const slowly = async (...args) => {
    for (let turns = random(4); turns > 0; turns--) await nextTurn()
    work(...args)
  }
  return {
    options: { concurrency, retry: { attempts: 1, delayMs: 0 } },
    paced:
      (handler) =>
      (...args) =>
        (seed % 4 === 0 ? work : slowly)(handler, ...args),
  }
}

async function feed(rig, random, records) {
  for (let from = 0; from < records.length; ) {
    const batch = records.slice(from, from + 1 + random(60))
    from += batch.length
    await rig.send(batch)
    if (random(3) === 0) await rig.restart()
  }
}

function windowOptionsOf(kind: string, random) {
  const sizeMs = 1 + random(30)
  const shape = {
    tumbling: { sizeMs, offsetMs: random(80) - 40 },
    hopping: { sizeMs, advanceMs: Math.ceil(sizeMs / 6) + random(Math.floor(sizeMs / 2)), offsetMs: random(80) - 40 },
    session: { gapMs: 1 + random(12), merge: (earlier, later) => [...earlier, ...later] },
  }[kind]
  const retentionMs = [undefined, 0, random(60)][random(3)]
  return {
    ...shape,
    graceMs: [0, random(10), random(60)][random(3)],
    retentionMs,
    emit: ['update', 'close'][random(2)],
  }
}

export async function checkWindows(rig, kind: string, seed: number) {
  const random = randomOf(seed)
  const options = windowOptionsOf(kind, random)
  const { options: running, paced } = mannerOf(seed)
  const input = stream(rig.name('in'), json, { timestamp })
  const [seen, closed, late, told] = ['seen', 'closed', 'late', 'told'].map((name) =>
    stream(rig.name(name), json, keptForEver),
  )
  const windows = { w: { ...options, value: json, history: true } }
  const gather = group(rig.name('g'), { ...running, windows, outputs: [seen, closed, late] })
    .on(
      input,
      paced((ctx, event) => {
        ctx.updateWindow('w', (ids = []) => [...ids, event.id].sort((a, b) => a - b))
        ctx.emit(seen, ctx.key, event)
      }),
    )
    .onWindowClose(
      'w',
      paced((ctx, ids, span) => ctx.emit(closed, ctx.key, { key: ctx.key, ...span, ids })),
    )
    .onLate(
      input,
      paced((ctx, { id }, { missed, partly }) => ctx.emit(late, ctx.key, { id, missed, partly })),
    )

  const retell = group(rig.name('retell'), { outputs: [told] }).on(gather.history.w, (ctx, ids) =>
    ctx.emit(told, ctx.key.key, { ...ctx.key, ids }),
  )

  const events = eventsOf(random, 150)
  await rig.start([gather, retell], [input])
  const records = events.map((value) => ({ topic: input, key: value.key, value }))
  await feed(rig, random, records)
  const results = await rig.entries(gather.windows.w)
  await rig.stop()

  const handled = byPartition(await rig.read(seen))
  expect(handled.flat().toSorted((a, b) => a.id - b.id)).toEqual(events)
  const models = handled.map((ofPartition) => windowModel(options, ofPartition))
  const wanted = (part) => models.flatMap((model) => model[part])
  const wantedWindows = (part) => sorted(wanted(part).map((w) => ({ ...w, ids: w.ids.toSorted((a, b) => a - b) })))
  const flat = (entries) => sorted(entries.map(({ key, value }) => ({ ...key, ids: value })))
  const values = async (topic) => sorted((await rig.read(topic)).map(({ value }) => value))
  const about = `seed ${seed}: ${JSON.stringify({ ...options, ...running })}`
  expect(await values(late), about).toEqual(sorted(wanted('late')))
  expect(await values(closed), about).toEqual(wantedWindows('closed'))
  expect(await values(told), about).toEqual(wantedWindows('closed'))
  expect(flat(results), about).toEqual(wantedWindows('results'))
  return { late: wanted('late').length, reported: wanted('closed').length }
}

export async function checkJoin(rig, type: string, seed: number) {
  const random = randomOf(seed)
  const options = { type, withinMs: random(15), beforeMs: [undefined, 0, random(15)][random(3)], graceMs: random(30) }
  const { options: running, paced } = mannerOf(seed)
  const [left, right] = ['left', 'right'].map((name) => stream(rig.name(name), json, { timestamp }))
  const [seen, pairs, late] = ['seen', 'pairs', 'late'].map((name) => stream(rig.name(name), json, keptForEver))
  const streamJoins = { j: { left, right, ...options } }
  const pair = group(rig.name('g'), { ...running, streamJoins, outputs: [seen, pairs, late] })
    .on(
      [left, right],
      paced((ctx, event) => ctx.emit(seen, ctx.key, event)),
    )
    .onJoin(
      'j',
      paced((ctx, first, second) => ctx.emit(pairs, ctx.key, [first?.id ?? null, second?.id ?? null])),
    )
    .onLate(
      [left, right],
      paced((ctx, { id }) => ctx.emit(late, ctx.key, id)),
    )

  const events = eventsOf(random, 150).map((event) => ({ ...event, side: ['left', 'right'][random(2)] }))
  await rig.start([pair], [left, right])
  const records = events.map((value) => ({ topic: { left, right }[value.side], key: value.key, value }))
  await feed(rig, random, records)
  await rig.stop()

  const handled = byPartition(await rig.read(seen))
  expect(handled.flat().toSorted((a, b) => a.id - b.id)).toEqual(events)
  const models = handled.map((ofPartition) => joinModel(options, ofPartition))
  const wanted = (part) => sorted(models.flatMap((model) => model[part]))
  const values = async (topic) => sorted((await rig.read(topic)).map(({ value }) => value))
  const about = `seed ${seed}: ${JSON.stringify({ ...options, ...running })}`
  expect(await values(late), about).toEqual(wanted('late'))
  expect(await values(pairs), about).toEqual(wanted('pairs'))
  return { late: wanted('late').length, reported: wanted('pairs').length }
}

export const scenarios = [
  ...['tumbling', 'hopping', 'session'].map((kind) => ({ what: `${kind} windows`, kind, check: checkWindows })),
  ...['inner', 'left', 'outer'].map((kind) => ({ what: `${kind} joins`, kind, check: checkJoin })),
]
