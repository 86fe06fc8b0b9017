import type { Effects } from '../state/effects.ts'
import type { BoundInput } from './edges.ts'
import { bytesOf, Flight, Lane } from './lane.ts'
import type { Run } from './run.ts'

/**
 * The work that a task has taken up and not applied, in the order in which a serial task would do it. Keys run side by
 * side, but only the first flight is ever applied, so every commit is one that a serial task could have made.
 */
export class Flights {
  first: Flight | undefined = undefined
  last: Flight | undefined = undefined
  count = 0
  bytes = 0
  readonly #overlap: boolean
  readonly #lanes = new Map<string, Lane>()
  /** Lanes that may have a flight to begin, in the order in which that came about. */
  readonly #stirred = new Set<Lane>()

  constructor(overlap: boolean) {
    this.#overlap = overlap
  }

  append(run: Run, byEventTime: boolean): Flight {
    const flight = this.#admit(run, byEventTime)
    if (this.last === undefined) this.first = flight
    else this.last.next = flight
    this.last = flight
    flight.lane.append(flight)
    return flight
  }

  /** For an event-time job that became known only after flights that come after it were taken up. */
  insert(run: Run, appliedStreamTime: number): void {
    let before: Flight | undefined
    let after = this.first as Flight
    for (; !after.comesAfter(run.time, run.job?.dueKey); after = after.next as Flight) before = after
    run.streamTime = Math.max(before?.run.streamTime ?? appliedStreamTime, run.time)
    const flight = this.#admit(run, true)
    if (after.state === 'dropped') flight.state = 'dropped'
    flight.next = after
    if (before === undefined) this.first = flight
    else before.next = flight
    flight.lane.insert(flight)
  }

  /** A flight that may begin now. */
  startable(): Flight | undefined {
    for (const lane of this.#stirred) {
      const flight = lane.startable
      if (flight !== undefined) return flight
      this.#stirred.delete(lane)
    }
    return undefined
  }

  begin(flight: Flight): void {
    flight.state = 'running'
    flight.lane.began()
    this.#stirred.delete(flight.lane)
  }

  finish(flight: Flight, effects: Effects): void {
    const bytes = bytesOf(effects)
    flight.state = 'done'
    flight.effects = effects
    flight.bytes += bytes
    this.bytes += bytes
    flight.lane.finished(effects)
    if (this.#overlap) this.#stirred.add(flight.lane)
  }

  /** Removes the first flight, which is done. */
  shift(): Flight {
    const flight = this.first as Flight
    const { lane } = flight
    this.first = flight.next
    if (this.first === undefined) this.last = undefined
    // A handler that timed out and never ends would otherwise keep every later flight alive.
    flight.next = undefined
    this.count--
    this.bytes -= flight.bytes
    lane.applied(flight.effects as Effects)
    if (!lane.empty) this.#stirred.add(lane)
    else if (this.#overlap) this.#forget(lane)
    return flight
  }

  /** No flight after this one will begin. Without one, none at all will. */
  dropAfter(kept: Flight | undefined): void {
    for (let flight = kept ? kept.next : this.first; flight; flight = flight.next) {
      if (flight.state === 'waiting') flight.state = 'dropped'
    }
  }

  /** The offset of an input's oldest record that is not applied. */
  oldestOffset(input: BoundInput): number | undefined {
    for (const { run } of this) if (run.input === input) return run.offset
    return undefined
  }

  *[Symbol.iterator](): Iterator<Flight> {
    for (let flight = this.first; flight; flight = flight.next) yield flight
  }

  #forget(lane: Lane): void {
    this.#stirred.delete(lane)
    if (lane.id !== undefined) this.#lanes.delete(lane.id)
  }

  #admit(run: Run, byEventTime: boolean): Flight {
    run.detach()
    const id = this.#overlap ? laneIdOf(run) : undefined
    const lane = (id === undefined ? undefined : this.#lanes.get(id)) ?? new Lane(id)
    if (id !== undefined) this.#lanes.set(id, lane)
    if (this.#overlap) this.#stirred.add(lane)
    const flight = new Flight(run, lane, byEventTime)
    this.count++
    this.bytes += flight.bytes
    return flight
  }
}

/** Records without a key, or with one that cannot be read, have no order to keep. */
function laneIdOf({ job, input, key, keyId }: Run): string | undefined {
  if (job !== undefined || keyId !== '') return keyId
  if (key === null || key === undefined) return undefined
  try {
    return input?.keys.idOfRead(key)
  } catch {
    return ''
  }
}
