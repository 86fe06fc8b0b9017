import type { Executor } from './executor.ts'
import { IdleTime } from './idle-time.ts'
import type { Inputs, InputsHost } from './inputs.ts'
import type { Job, JobSource } from './job.ts'
import { NO_TIME, Run, type RunHome } from './run.ts'
import { Schedule } from './schedule.ts'
import type { TaskOptions } from './task-options.ts'

/** Decides what a task takes up next, a record or a job, and moves stream time with it. */
export class Dispatcher {
  readonly #task: TaskOptions
  readonly #home: RunHome
  readonly #inputs: Inputs
  readonly #executor: Executor
  readonly #host: InputsHost
  readonly #schedule: Schedule
  readonly #idle: IdleTime | undefined
  readonly #hasSources: boolean
  /** As of the last run that was taken up, which may be ahead of the last that was applied. */
  #streamTime: number
  /** Wall-clock jobs and the rest take turns, so that neither starves the other. */
  #wallsTurn = true
  /** A wall-clock job is due, and its source or the tables are loading. */
  #wallWaits = false
  /** Whether joins and lookups have caught up since the present spell of wall-clock jobs fell due. */
  #tables: 'stale' | 'asked' | 'current' = 'stale'

  constructor(task: TaskOptions, home: RunHome, inputs: Inputs, executor: Executor, host: InputsHost) {
    const { clock } = task.runtime
    const idleTimeoutMs = task.options.time?.idleTimeoutMs
    this.#task = task
    this.#home = home
    this.#inputs = inputs
    this.#executor = executor
    this.#host = host
    this.#schedule = new Schedule(task.sources, clock, host)
    this.#streamTime = task.streamTime ?? NO_TIME
    this.#idle = idleTimeoutMs === undefined ? undefined : new IdleTime(clock, idleTimeoutMs, this.#streamTime)
    this.#hasSources = task.sources.length > 0
  }

  /** The wall time from which a job that is yet to be taken up is due, if no record comes. */
  get jobsDueAt(): number {
    const { eventDueAt, wallDueAt } = this.#schedule
    return Math.min(
      wallDueAt,
      eventDueAt <= this.#streamTime ? (this.#idle?.brought(eventDueAt) ?? NO_TIME) : this.#idleUntil(),
    )
  }

  /** Whether the effects that were just applied set a timer that runs already taken up have passed. */
  get hasPassedJob(): boolean {
    const source = this.#schedule.earliest('event')
    return source !== undefined && this.#executor.hasPassed(source.dueAt, source.dueKey)
  }

  /** Takes that job up in its place. False when its source must load first. */
  insertPassedJob(): boolean {
    const job = this.#schedule.take('event')
    if (job === undefined) return false
    this.#executor.insert(this.#runOf(job, 'event'))
    return true
  }

  /** Takes up one record or job. False when there is none for now. */
  next(): boolean {
    const inputs = this.#inputs
    const queue = inputs.next()
    const time = queue === undefined ? NO_TIME : inputs.timeOf(queue)
    if (this.#hasSources) {
      const dueAt = this.#schedule.eventDueAt
      if (dueAt <= this.#streamTime) return this.#takeJob('event')
      const eventIsDue = dueAt <= (queue === undefined ? (this.#idle?.horizon ?? NO_TIME) : time)
      if ((this.#wallsTurn || (queue === undefined && !eventIsDue)) && this.#takeWallJob()) return true
      this.#wallsTurn = true
      if (eventIsDue) return this.#takeJob('event')
    }
    if (queue === undefined) return false
    const run = inputs.shift(queue)
    this.#add(run, time, false)
    if (time !== NO_TIME) this.#idle?.noteRecord(this.#streamTime)
    return true
  }

  /** Called when `next` has nothing: sees to it that the task is woken when the wall clock changes that. */
  rest(): void {
    if (!this.#hasSources) return
    const now = this.#task.runtime.clock.now()
    const idleUntil = this.#idleUntil()
    if (idleUntil <= now && this.#schedule.eventDueAt > (this.#idle as IdleTime).horizon) {
      this.#idle?.advance(() => this.#confirmIdle())?.then(this.#host.wake, this.#host.fail)
    }
    const wallDueAt = this.#wallWaits ? Number.POSITIVE_INFINITY : this.#schedule.wallDueAt
    this.#schedule.wakeAt(Math.min(wallDueAt, idleUntil > now ? idleUntil : Number.POSITIVE_INFINITY))
  }

  close(): void {
    this.#schedule.wakeAt(Number.POSITIVE_INFINITY)
  }

  #takeWallJob(): boolean {
    this.#wallWaits = false
    if (!this.#schedule.wallIsDue) {
      if (this.#tables === 'current') this.#tables = 'stale'
      return false
    }
    if (this.#tables === 'stale') this.#catchUpTables()
    this.#wallWaits = this.#tables !== 'current' || !this.#takeJob('wall')
    this.#wallsTurn = this.#wallWaits
    return !this.#wallWaits
  }

  #catchUpTables(): void {
    const caughtUp = this.#host.catchUpTables()
    this.#tables = caughtUp ? 'asked' : 'current'
    caughtUp?.then(() => {
      this.#tables = 'current'
      this.#host.wake()
    }, this.#host.fail)
  }

  #takeJob(clock: JobSource['clock']): boolean {
    const job = this.#schedule.take(clock)
    if (job === undefined) return false
    const run = this.#runOf(job, clock)
    this.#add(run, run.time, clock === 'event')
    return true
  }

  #runOf(job: Job, clock: JobSource['clock']): Run {
    const run = new Run(this.#home, undefined, undefined)
    if (clock === 'wall') return run.become(job, job.time)
    run.time = job.time
    return run.become(job, this.#idle?.brought(job.time))
  }

  #add(run: Run, time: number, byEventTime: boolean): void {
    if (time > this.#streamTime) this.#streamTime = time
    run.streamTime = this.#streamTime
    this.#executor.add(run, byEventTime)
  }

  /** The wall time at which idleness makes the next event-time job due. */
  #idleUntil(): number {
    if (this.#idle === undefined || !this.#inputs.exhausted) return Number.POSITIVE_INFINITY
    return this.#idle.reaches(this.#schedule.eventDueAt)
  }

  async #confirmIdle(): Promise<boolean> {
    await Promise.all([this.#inputs.refreshEnds(), this.#host.catchUpTables()])
    return this.#inputs.exhausted
  }
}
