import { seeded } from './support.ts'

const TIMERS = ['a', 'b']

/** Two streams and a table's history: roughly in order of time, with ties, late records and one busy key. */
export function historyOf(seed: number, length: number) {
  const random = seeded(seed)
  const keyOf = () => (random(4) === 0 ? 'busy' : `k${random(12)}`)
  const timesOf = (count: number) => {
    let now = 1000
    return Array.from({ length: count }, () => {
      now += random((8 * length) / count)
      return random(5) === 0 ? now - random(60) : now
    })
  }
  const streamOf = (name: string) =>
    timesOf(length).map((at, offset) => ({
      key: keyOf(),
      value: { name: `${name}${offset}`, at, does: random(10), timer: TIMERS[random(2)], after: 10 * random(6) },
    }))
  const table = timesOf(length / 4).map((at, value) => ({ key: keyOf(), at, value: random(6) === 0 ? null : value }))
  return { left: streamOf('L'), right: streamOf('R'), table }
}

/** What both the group and the model do. Every result depends on all that its key has seen, and in what order. */
export function step(ctx, name: string, { does, timer, after }) {
  const before = ctx.value() ?? 0
  const state = [...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 1_000_003, before)
  if (does !== 9) ctx.setValue(state)
  // On a grid, so that timers often tie.
  if (does < 4) ctx.setTimer(timer, ctx.timestamp - (ctx.timestamp % 10) + after)
  if (does === 4) ctx.cancelTimer(timer)
  ctx.report({ name, key: ctx.key, state, at: ctx.timestamp, streamTime: ctx.streamTime, joined: ctx.joined() ?? null })
  if (does === 5 && after === 0) throw new Error('this record always fails')
}

export function timerStep(ctx, timer: string) {
  const dice = ctx.value() ?? 1
  step(ctx, `timer ${timer}`, { does: dice % 13, timer: TIMERS[dice % 2], after: 10 * (dice % 3) })
}

/** One record at a time, with everything in memory. */
export function naiveResults({ left, right, table }) {
  const results = []
  const values = new Map()
  const joined = new Map()
  let timers = new Map()
  let streamTime = -1

  const run = (key, timestamp, handler) => {
    const draft = { value: values.get(key), timers: new Map(timers), results: [] }
    try {
      handler({
        key,
        timestamp,
        streamTime,
        value: () => draft.value,
        setValue: (value) => {
          draft.value = value
        },
        joined: () => joined.get(key),
        setTimer: (name, at) => draft.timers.set(`${name}/${key}`, { name, key, at }),
        cancelTimer: (name) => draft.timers.delete(`${name}/${key}`),
        report: (result) => draft.results.push(result),
      })
    } catch {
      return
    }
    values.set(key, draft.value)
    timers = draft.timers
    results.push(...draft.results)
  }
  const advanceTo = (time) => {
    for (;;) {
      const [id, due] = [...timers].sort(([x, a], [y, b]) => a.at - b.at || (x < y ? -1 : 1))[0] ?? []
      if (!due || due.at > Math.max(time, streamTime)) break
      timers.delete(id)
      streamTime = Math.max(streamTime, due.at)
      run(due.key, due.at, (ctx) => timerStep(ctx, due.name))
    }
    streamTime = Math.max(streamTime, time)
  }

  const queues = [table, left, right].map((records) => [...records])
  const timeOf = ([head]) => head?.at ?? head?.value.at ?? Number.POSITIVE_INFINITY
  while (queues[1].length + queues[2].length > 0) {
    const queue = queues.reduce((first, other) => (timeOf(other) < timeOf(first) ? other : first))
    const at = timeOf(queue)
    const { key, value } = queue.shift()
    advanceTo(queue === queues[0] ? at - 1 : at)
    if (queue === queues[0]) joined.set(key, value)
    else run(key, at, (ctx) => step(ctx, value.name, value))
    advanceTo(-1)
  }
  return results
}
