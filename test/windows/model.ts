// What windows and joins should give, worked out the slow way: from all records so far, with nothing forgotten.

export interface Event {
  id: number
  key: string
  at: number
}

/** Numbers from 0 up to `below`, the same for each seed. */
export function randomOf(seed: number) {
  let state = Math.imul(seed, 0x9e3779b1)
  return (below: number) => {
    state = (state + 0x6d2b79f5) | 0
    let mixed = Math.imul(state ^ (state >>> 15), state | 1)
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61)
    return Math.floor((((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32) * below)
  }
}

const KEYS = ['a', 'a\0', 'ab', '', '\x01é@']

/** Mostly rising in time, with ties, silences, neighbours that are swapped and stragglers from far back. */
export function eventsOf(random, count: number): Event[] {
  let now = random(20)
  const keys = 1 + random(KEYS.length)
  return Array.from({ length: count }, (_, id) => {
    now += random(25) === 0 ? random(80) : random(4)
    const behind = [0, 0, random(8), random(8), random(25), random(90)][random(6)]
    return { id, key: KEYS[random(keys)], at: Math.max(0, now - behind) }
  })
}

function fixedSpans({ sizeMs, advanceMs = sizeMs, offsetMs = 0 }, at: number) {
  const spans = []
  for (let start = at - sizeMs + 1; start <= at; start++) {
    if ((start - offsetMs) % advanceMs === 0) spans.push({ start, end: start + sizeMs })
  }
  return spans
}

function sessionsOf(events: Event[], gapMs: number) {
  const sessions = []
  for (const { key, at, id } of events.toSorted((a, b) => a.at - b.at)) {
    const last = sessions.findLast((session) => session.key === key)
    if (last && at < last.end) Object.assign(last, { end: at + gapMs, ids: [...last.ids, id] })
    else sessions.push({ key, start: at, end: at + gapMs, ids: [id] })
  }
  return sessions
}

/** Of one partition's events, in their order. */
export function windowModel(options, events: Event[]) {
  const { gapMs, graceMs = 0, retentionMs = Number.POSITIVE_INFINITY, emit = 'update' } = options
  let streamTime = -1
  const isClosed = ({ end }) => end + graceMs <= streamTime
  const accepted = []
  const late = []
  let windows = []
  for (const event of events) {
    const { id, key, at } = event
    streamTime = Math.max(streamTime, at)
    if (gapMs) {
      const own = windows.filter((session) => session.key === key)
      const alone = { start: at, end: at + gapMs }
      const isInside = own.some(({ start, end }) => start <= at && at < end)
      if (own.some((session) => isClosed(session) && at < session.end) || (isClosed(alone) && !isInside)) {
        late.push({ id, missed: [alone], partly: false })
      } else accepted.push(event)
      windows = sessionsOf(accepted, gapMs)
      continue
    }
    const spans = fixedSpans(options, at)
    const missed = spans.filter(isClosed)
    if (missed.length > 0) late.push({ id, missed, partly: missed.length < spans.length })
    for (const span of spans.filter((each) => !isClosed(each))) {
      const window = windows.find((each) => each.key === key && each.start === span.start)
      if (window) window.ids.push(id)
      else windows.push({ key, ...span, ids: [id] })
    }
  }
  const isKept = (window) => window.end + graceMs + retentionMs > streamTime
  return {
    late,
    closed: windows.filter(isClosed),
    results: windows.filter((window) => isKept(window) && (emit === 'update' || isClosed(window))),
  }
}

/** Of one partition's events, each with its `side`, in the order in which they were handled. */
export function joinModel({ withinMs, beforeMs = withinMs, graceMs, type }, events) {
  let streamTime = -1
  const late = []
  const taken = { left: [], right: [] }
  for (const event of events) {
    streamTime = Math.max(streamTime, event.at)
    if (event.at < streamTime - graceMs) late.push(event.id)
    else taken[event.side].push(event)
  }
  const fit = (left, right) =>
    left.key === right.key && right.at >= left.at - beforeMs && right.at <= left.at + withinMs
  const pairs = taken.left.flatMap((left) => taken.right.filter((r) => fit(left, r)).map((r) => [left.id, r.id]))
  const alone = (side, reachMs) =>
    taken[side].filter(({ id, at }) => !pairs.flat().includes(id) && at + reachMs + graceMs < streamTime)
  const lefts = type === 'inner' ? [] : alone('left', withinMs).map(({ id }) => [id, null])
  const rights = type === 'outer' ? alone('right', beforeMs).map(({ id }) => [null, id]) : []
  return { late, pairs: [...pairs, ...lefts, ...rights] }
}
