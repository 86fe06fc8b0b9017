import type { Emitter, View } from 'millrace'
import { readAirports } from './data.ts'
import type { airports, Flight, flights, Traffic } from './traffic.ts'

const FLIGHTS_PER_STEP = 1000

/**
 * The flights that the topic does not hold yet. Call it on a drained app: each origin's departures are then exactly its
 * records in the topic, and since one key's records keep their order, those are its first flights in the file.
 */
export async function notYetLoaded(all: readonly Flight[], view: View<Traffic>): Promise<Flight[]> {
  const loaded = new Map<string, number>()
  for await (const { key, value } of view.range()) loaded.set(key, value.departures)
  return all.filter(({ origin }) => {
    const left = loaded.get(origin) ?? 0
    loaded.set(origin, left - 1)
    return left <= 0
  })
}

/** Writing a table's entry again changes nothing, so this needs no care after a crash. */
export async function loadAirports(emitter: Emitter<typeof airports>): Promise<number> {
  const written = await Promise.all([...readAirports()].map(([code, airport]) => emitter.emit(code, airport)))
  return written.length
}

export async function loadFlights(
  emitter: Emitter<typeof flights>,
  pending: readonly Flight[],
  onProgress: (loaded: number) => void,
): Promise<void> {
  for (let from = 0; from < pending.length; from += FLIGHTS_PER_STEP) {
    const step = pending.slice(from, from + FLIGHTS_PER_STEP)
    await Promise.all(step.map((flight) => emitter.emit(flight.origin, flight)))
    onProgress(from + step.length)
  }
}
