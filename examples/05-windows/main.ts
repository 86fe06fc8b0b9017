// Counts 20,000 real flights by origin and day, and keeps the days in Delta Lake.
// Run it with: node --import tsx examples/05-windows/main.ts
import { join } from 'node:path'
import { Command } from 'commander'
import { createApp, windowsOf } from 'millrace'
import { deltaSink } from 'millrace/sink'
import { readFlights } from '../01-flights/data.ts'
import { brokers } from '../01-flights/flags.ts'
import { count, plainLogger } from '../01-flights/report.ts'
import { airportDays, departures } from './daily.ts'

const flags = new Command()
  .option('--data-dir <DIR>', 'folder for all data (default: .millrace/windows, or windows-kafka with --brokers)')
  .option('--brokers <HOST:PORT>', 'use Apache Kafka in place of the embedded log', brokers)
  .parse()
  .opts<{ dataDir?: string; brokers?: string[] }>()
const dataDir = flags.dataDir || (flags.brokers ? '.millrace/windows-kafka' : '.millrace/windows')
const daysLocation = join(dataDir, 'delta', 'days')
const historyLocation = join(dataDir, 'delta', 'closed-days')
const schema = { flights: 'long', delay_minutes: 'long' }

const app = createApp({ kafka: flags.brokers && { brokers: flags.brokers }, dataDir, logger: plainLogger })
const emitter = app.emitter(departures)
const days = app.view(airportDays.windows.daily)
app.processor(airportDays)
app.processor(deltaSink(airportDays.windows.daily, { location: daysLocation, schema }))
app.processor(deltaSink(airportDays.history.daily, { location: historyLocation, schema }))

async function tally() {
  const byOrigin = new Map<string, number>()
  let windows = 0
  let flights = 0
  for await (const { key, value } of days.range()) {
    byOrigin.set(key.key, (byOrigin.get(key.key) ?? 0) + value.flights)
    windows++
    flights += value.flights
  }
  return { byOrigin, windows, flights }
}

/** One origin's records keep their order, so those that an earlier run has loaded are its first in the file. */
async function loadTheRest(): Promise<void> {
  const { byOrigin: loaded } = await tally()
  const rest = readFlights().filter(({ origin }) => {
    const left = loaded.get(origin) ?? 0
    loaded.set(origin, left - 1)
    return left <= 0
  })
  console.log(`Loading ${count(rest.length)} flights`)
  await Promise.all(rest.map((flight) => emitter.emit(flight.origin, flight)))
}

try {
  await app.start()
  await app.drain()
  await loadTheRest()
  await app.drain()

  const { windows, flights } = await tally()
  console.log(`${count(windows)} daily windows hold ${count(flights)} flights. The first week of March at DFW:\n`)
  const week = windowsOf('DFW', { from: new Date('2001-03-01'), to: new Date('2001-03-08') })
  for await (const { key, value } of days.range(week)) {
    const day = new Date(key.start).toISOString().slice(0, 10)
    console.log(`  ${day}  ${value.flights} flights, ${value.delay_minutes} minutes of delay`)
  }
  console.log(`\n  ${daysLocation}  a Delta table, one row per origin and day`)
  console.log(`  ${historyLocation}  a Delta table, to which each day is added once it has closed`)
  console.log('\nFlights: US Bureau of Transportation Statistics.')
} finally {
  await app.stop()
}
