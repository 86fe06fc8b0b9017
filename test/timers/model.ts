const CLOCKS = { soon: 'event', later: 'event', alarm: 'wall' }

/** What a record or a timer's payload tells the handler to do. Both the real group and the model run it. */
export function act(ctx, { op, name, delta, again, ttlMs, value }) {
  const from = CLOCKS[name] === 'wall' ? ctx.now : ctx.timestamp
  if (op === 'set') ctx.setTimer(name, from + delta, { name, delta, again, value })
  if (op === 'cancel') ctx.cancelTimer(name)
  if (op === 'delete') ctx.delete()
  if (op === 'put') ctx.setValue(value, ttlMs ? { ttlMs } : undefined)
}

export function actOnTimer(ctx, { name, delta, again, value }) {
  if (value % 3 === 0) ctx.setValue(value + 1)
  if (again > 0) ctx.setTimer(name, ctx.timestamp + Math.abs(delta) + 1, { name, delta, again: again - 1, value })
}

/** One partition, kept in arrays and searched from end to end. */
export class Model {
  /** For each run: key, timer name or 'record', timestamp, payload's value, and the table's value that it read. */
  readonly journal = []
  readonly entries = new Map()
  timers = []
  streamTime = -1

  constructor(
    readonly clock,
    readonly ttl,
  ) {}

  record(key, timestamp, command) {
    this.#fire('event', Math.max(this.streamTime, timestamp))
    this.streamTime = Math.max(this.streamTime, timestamp)
    this.journal.push([key, 'record', timestamp, command.value, this.#read(key)])
    act(this.#context(key, timestamp), command)
    this.#fire('event', this.streamTime)
  }

  clockMoved() {
    this.#fire('wall', this.clock.now())
  }

  table() {
    return [...this.entries.keys()].map((key) => [key, this.#read(key)]).filter(([, value]) => value !== null)
  }

  #time(clock) {
    return clock === 'wall' ? this.clock.now() : this.streamTime
  }

  #read(key) {
    const entry = this.entries.get(key)
    return entry && entry.expires > this.#time(this.ttl.ttlClock) ? entry.value : null
  }

  #fire(clock, time) {
    const order = (a, b) => a.at - b.at || Buffer.compare(a.id, b.id)
    for (;;) {
      const due = this.timers.filter((timer) => CLOCKS[timer.name] === clock && timer.at <= time)
      if (due.length === 0) return
      const timer = due.reduce((first, other) => (order(other, first) < 0 ? other : first))
      this.timers = this.timers.filter((other) => other !== timer)
      if (clock === 'event') this.streamTime = Math.max(this.streamTime, timer.at)
      this.journal.push([timer.key, timer.name, timer.at, timer.payload.value, this.#read(timer.key)])
      actOnTimer(this.#context(timer.key, timer.at), timer.payload)
    }
  }

  #context(key, timestamp) {
    const cancelTimer = (name) => {
      this.timers = this.timers.filter((timer) => timer.key !== key || timer.name !== name)
    }
    return {
      timestamp,
      now: this.clock.now(),
      cancelTimer,
      setTimer: (name, at, payload) => {
        cancelTimer(name)
        this.timers.push({ key, name, at, payload, id: Buffer.from(`${name}/${key}`) })
      },
      delete: () => this.entries.delete(key),
      setValue: (value, { ttlMs } = this.ttl) =>
        this.entries.set(key, { value, expires: this.#time(this.ttl.ttlClock) + ttlMs }),
    }
  }
}
