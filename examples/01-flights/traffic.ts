import { codec, group, stream, table } from 'millrace'

export interface Airport {
  name: string
  city: string
  state: string
}

export interface Flight {
  date: string
  /** In minutes. Negative when it was early. */
  delay: number
  distance: number
  origin: string
  destination: string
}

export interface Traffic {
  city: string | null
  departures: number
  arrivals: number
  delay_minutes: number
}

export interface LateFlight {
  date: string
  origin: string
  destination: string
  destination_city: string | null
  delay: number
}

const LATE_MINUTES = 120

/** Keyed by IATA code. */
export const airports = table('airports', codec.json<Airport>())
/** Keyed by origin. */
export const flights = stream('flights', codec.json<Flight>())
export const lateFlights = stream('late-flights', codec.json<LateFlight>())

const noTraffic = (airport: Airport | undefined): Traffic => ({
  city: airport?.city ?? null,
  departures: 0,
  arrivals: 0,
  delay_minutes: 0,
})

export const traffic = group('traffic', {
  table: codec.json<Traffic>(),
  loop: codec.json<{ from: string }>(),
  joins: [airports],
  lookups: [airports],
  outputs: [lateFlights],
})
  .on(flights, (ctx, { date, delay, origin, destination }) => {
    const now = ctx.value() ?? noTraffic(ctx.join(airports))
    ctx.setValue({ ...now, departures: now.departures + 1, delay_minutes: now.delay_minutes + delay })
    // The destination's entry may belong to another partition, so the arrival travels there as a record.
    ctx.loopback(destination, { from: ctx.key })
    if (delay >= LATE_MINUTES) {
      const city = ctx.lookup(airports, destination)?.city ?? null
      ctx.emit(lateFlights, ctx.key, { date, origin, destination, destination_city: city, delay })
    }
  })
  .onLoop((ctx) => {
    const now = ctx.value() ?? noTraffic(ctx.join(airports))
    ctx.setValue({ ...now, arrivals: now.arrivals + 1 })
  })
