import { codec, group, stream } from 'millrace'
import type { Flight } from '../01-flights/traffic.ts'

export interface Day {
  flights: number
  delay_minutes: number
}

const HOUR = 3_600_000
const DAY = 24 * HOUR

/** Keyed by origin. The data gives local times such as "2001/01/31 17:05", so read as UTC they fall on local days. */
export const departures = stream('departures', codec.json<Flight>(), {
  timestamp: ({ date }) => Date.parse(`${date.replaceAll('/', '-').replace(' ', 'T')}Z`),
})
/** Its records take their flights' times, so Kafka's usual week of retention would delete them at once. */
export const stragglers = stream('stragglers', codec.json<Flight>(), { settings: { 'retention.ms': -1 } })

export const airportDays = group('airport', {
  windows: { daily: { value: codec.json<Day>(), sizeMs: DAY, graceMs: HOUR, history: true } },
  outputs: [stragglers],
})
  .on(departures, (ctx, { delay }) => {
    ctx.updateWindow('daily', (day = { flights: 0, delay_minutes: 0 }) => ({
      flights: day.flights + 1,
      delay_minutes: day.delay_minutes + delay,
    }))
  })
  .onLate(departures, (ctx, flight) => ctx.emit(stragglers, ctx.key, flight))
