import { stringify } from 'lossless-json'
import type { TableDescription } from '#delta'
import { typeName } from '#delta/internal'
import { printable } from '../printable.ts'

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB']

export function sizeText(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10))
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${UNITS[power]}`
}

function aligned(pairs: [string, unknown][], indent = ''): string {
  const lines = pairs
    .filter(([, value]) => value !== undefined)
    .map(([label, value]) => [printable(label), printable(String(value))] as const)
  const width = lines.reduce((widest, [label]) => Math.max(widest, label.length), 0)
  return lines.map(([label, value]) => `${indent}${label.padEnd(width)}  ${value}\n`).join('')
}

const section = (title: string, pairs: [string, unknown][]) =>
  pairs.length > 0 ? `\n${title}\n${aligned(pairs, '  ')}` : ''

export function descriptionText(table: TableDescription): string {
  const { reader, writer, features } = table.protocol
  const columns = table.schema.fields.map(({ name, type, nullable, metadata }): [string, string] => {
    const generated = metadata['delta.generationExpression']
    return [
      name,
      `${typeName(type)}${nullable ? '' : ' not null'}${generated ? ` generated always as (${generated})` : ''}`,
    ]
  })
  const summary = aligned([
    ['Location', table.location],
    ['Name', table.name],
    ['Description', table.description],
    ['Id', table.id],
    ['Version', table.version],
    ['Protocol', `reader ${reader}, writer ${writer}${writer >= 7 ? ` (${features.join(', ')})` : ''}`],
    ['Partitioned by', table.partitionBy.join(', ') || undefined],
    ['Files', `${table.files} (${sizeText(table.bytes)})`],
    ['Rows', table.rows ?? 'unknown: a file has no statistics'],
  ])
  return (
    summary +
    section('Columns', columns) +
    section('Properties', Object.entries(table.properties)) +
    section('Transactions', Object.entries(table.txns))
  )
}

export const descriptionJson = (table: TableDescription): string => `${stringify(table, null, 2)}\n`
