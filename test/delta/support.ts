import { execFile } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { jsonFormatter, openLog, scanSnapshot, snapshotAt } from '@millrace/delta/internal'
import { expect } from 'vitest'
import { parseExactly } from '../support/python-judge.ts'

export const COMMAND = fileURLToPath(new URL('../../dist/app/cli/main.js', import.meta.url))

export function millrace(args: string[], env = {}) {
  return new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
    execFile(
      process.execPath,
      [COMMAND, ...args],
      { env: { ...process.env, ...env }, maxBuffer: 2 ** 28 },
      (error, stdout, stderr) => resolve({ code: Number(error?.code ?? 0), stdout, stderr }),
    )
  })
}

export const parseLines = (text: string) => text.split('\n').filter(Boolean).map(parseExactly)

export async function streamAsJson({ schema, batches }) {
  const format = jsonFormatter(schema)
  const rows = []
  for await (const batch of batches) for (const row of batch) rows.push(parseExactly(format(row)))
  return rows
}

/** Our reading of a table, in the form that the judges give. */
export async function scanAsJson(location: string, options = {}) {
  return streamAsJson(scanSnapshot(await snapshotAt(await openLog(location, options), options), options))
}

function canonical(value, type) {
  if (value === null || value === undefined) return null
  if (type === 'float' || type === 'double') {
    const number = type === 'float' ? Math.fround(Number(value)) : Number(value)
    return Object.is(number, -0) ? '-0' : String(number)
  }
  if (typeof type === 'string') return typeof value === 'bigint' || typeof value === 'number' ? `#${value}` : value
  if (type.type === 'array') return value.map((item) => canonical(item, type.elementType))
  if (type.type === 'struct') {
    const unknown = Object.keys(value).filter((name) => !type.fields.some((field) => field.name === name))
    return [
      ...type.fields.map(({ name, type }) => [name, canonical(Object.hasOwn(value, name) ? value[name] : null, type)]),
      ...unknown,
    ]
  }
  const pairs = Array.isArray(value) ? value.map(({ key, value }) => [key, value]) : Object.entries(value)
  return pairs
    .map(([key, item]) => JSON.stringify([canonical(key, type.keyType), canonical(item, type.valueType)]))
    .sort()
}

/** Rows in JSON form as sorted text, equal exactly when the rows are: order aside, and floats at their own width. */
export const comparable = (rows, schema) => rows.map((row) => JSON.stringify(canonical(row, schema))).sort()

export const logFile = (location: string, version: number, suffix = 'json') =>
  join(location, '_delta_log', `${String(version).padStart(20, '0')}.${suffix}`)

export const actionsAt = (location: string, version: number) =>
  parseLines(readFileSync(logFile(location, version), 'utf8'))

export const dataFiles = (location: string) =>
  readdirSync(location, { recursive: true, encoding: 'utf8' })
    .filter((name) => /\.(parquet|bin)$/.test(name) && !name.startsWith('_delta_log'))
    .sort()

export const range = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index)

export const idsOf = (rows) => rows.map((row) => Number(row.id)).sort((a, b) => a - b)

export const failure = (code: string, text: string | RegExp = '') => ({
  name: 'DeltaError',
  code,
  message: typeof text === 'string' ? expect.stringContaining(text) : expect.stringMatching(text),
})

/** The comparable rows that a change feed leaves in an empty table. */
export function replayed(changes, schema) {
  const counts = new Map()
  for (const { _change_type, _commit_version, _commit_timestamp, ...row } of changes) {
    const [key] = comparable([row], schema)
    counts.set(key, (counts.get(key) ?? 0) + (/insert|postimage/.test(_change_type) ? 1 : -1))
  }
  return [...counts].flatMap(([key, count]) => Array(count).fill(key)).sort()
}
