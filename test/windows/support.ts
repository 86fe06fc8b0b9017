import { graphOf } from '@millrace/core'
import { codec, stream } from 'millrace'
import { createTester } from 'millrace/testing'
import { onTestFinished } from 'vitest'

export const json = codec.json()
export const [input, out, left, right] = ['in', 'out', 'left', 'right'].map((name) => stream(name, json))
export const count = (ctx) => ctx.updateWindow('w', (n = 0) => n + 1)

export async function testerOf(groups, options = {}) {
  const tester = await createTester(groups, { now: Date.UTC(2030, 0), ...options })
  onTestFinished(() => tester.stop().catch(() => {}))
  return tester
}

/** Records of one key, each with its time as its value. */
export const sendAt = (tester, topic, key, ...times) =>
  tester.sendAll(times.map((timestamp) => ({ topic, key, value: timestamp, timestamp })))

export const valuesOf = async (tester, topic) => (await tester.read(topic)).map(({ value }) => value)
export const rowsOf = (entries) => entries.map(({ key, value }) => [key.key, key.start, key.end, value])

/** How many entries the group's windows and joins keep. */
export async function stateSize(tester, group) {
  const tables = await Promise.all(graphOf(group).windowTables.map((table) => tester.entries(table)))
  return tables.flat().length
}
