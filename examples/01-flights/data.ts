// Flights: US Bureau of Transportation Statistics. Airports: US Federal Aviation Administration.
// Both come from the npm package vega-datasets.
import { readFileSync } from 'node:fs'
import { parse } from 'csv-parse/sync'
import type { Airport, Flight } from './traffic.ts'

const read = (file: string): string =>
  readFileSync(new URL(`../data/${file}`, import.meta.resolve('vega-datasets')), 'utf8')

export function readAirports(): Map<string, Airport> {
  const rows = parse<Airport & { iata: string }>(read('airports.csv'), { columns: true })
  return new Map(rows.map(({ iata, name, city, state }) => [iata, { name, city, state }]))
}

export function readFlights(): Flight[] {
  return JSON.parse(read('flights-20k.json'))
}
