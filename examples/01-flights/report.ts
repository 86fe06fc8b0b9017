import type { Logger, View } from 'millrace'
import type { Traffic } from './traffic.ts'

const BUSIEST = 10

const print = (_fields: object, message: string): void => console.error(message)

/** Warnings and errors as plain lines, in place of the default JSON. */
export const plainLogger: Logger = { debug() {}, info() {}, warn: print, error: print }

export const count = (value: number): string => value.toLocaleString('en-US')

/** Rewrites one line on a terminal, and prints a line at each quarter elsewhere. */
export function showProgress(what: string, done: number, total: number): void {
  const line = `${what}: ${count(done)} of ${count(total)}`
  if (process.stdout.isTTY) process.stdout.write(`\r${line}${done === total ? '\n' : ''}`)
  else if (done === total || done % (total / 4) === 0) console.log(line)
}

export async function printBusiest(view: View<Traffic>): Promise<void> {
  const rows: (Traffic & { key: string })[] = []
  for await (const { key, value } of view.range()) rows.push({ key, ...value })
  rows.sort((a, b) => b.departures + b.arrivals - (a.departures + a.arrivals))

  const line = (key: string, city: string, ...figures: string[]) =>
    console.log(`  ${key.padEnd(5)}${city.padEnd(20)}${figures.map((figure) => figure.padStart(15)).join('')}`)
  const total = (field: Exclude<keyof Traffic, 'city'>) => count(rows.reduce((sum, row) => sum + row[field], 0))
  console.log(`\nThe busiest of ${rows.length} airports:\n`)
  line('', 'City', 'Departures', 'Arrivals', 'Delay minutes')
  for (const { key, city, departures, arrivals, delay_minutes } of rows.slice(0, BUSIEST)) {
    line(key, city ?? '', count(departures), count(arrivals), count(delay_minutes))
  }
  line('All', '', total('departures'), total('arrivals'), total('delay_minutes'))
}
