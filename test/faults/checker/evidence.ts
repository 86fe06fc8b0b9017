// Evidence is kept as files of lines: partition, key and JSON value, with tabs between.
import { execFile } from 'node:child_process'
import { closeSync, openSync, readdirSync, readSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { readWithDeltaRs } from '../../support/delta-rs.ts'
import { pythonWith } from '../../support/python.ts'
import type { Entry, History } from './history.ts'

const EARLIER_VERSIONS = 8

export const librdkafkaPython = () => pythonWith(['confluent-kafka==2.16.2'])

export async function copyTopics(brokers: string[], folder: string): Promise<void> {
  const script = fileURLToPath(new URL('read-topics.py', import.meta.url))
  await promisify(execFile)(librdkafkaPython(), [script, brokers.join(), folder, 'orders', 'receipts', 'accounts'])
}

/** The mirror as it is, and at some earlier versions, spread evenly. */
export async function copyMirror(location: string, folder: string): Promise<void> {
  const copy = async (name: string, version?: number) => {
    const rows = await readWithDeltaRs(location, { version })
    const lines = rows.map(({ key, ...value }) => `0\t${key}\t${JSON.stringify(value)}\n`)
    writeFileSync(join(folder, `${name}.tsv`), lines.join(''))
  }
  await copy('mirror')
  const commits = readdirSync(join(location, '_delta_log')).filter((name) => /^\d+\.json$/.test(name)).length
  for (let step = 1; step <= EARLIER_VERSIONS; step++) {
    const version = Math.floor((commits * step) / (EARLIER_VERSIONS + 1))
    await copy(`version-${String(version).padStart(8, '0')}`, version)
  }
}

export function readHistory(folder: string): History {
  const read = <Value>(name: string) => entriesOf<Value>(join(folder, name))
  const all = <Value>(prefix: string) => {
    const names = readdirSync(folder).filter((name) => name.startsWith(prefix))
    return Object.fromEntries(names.sort().map((name) => [name.replace('.tsv', ''), read<Value>(name)]))
  }
  return {
    sent: read('sent.tsv'),
    orders: read('orders.tsv'),
    receipts: read('receipts.tsv'),
    changelog: read('accounts.tsv'),
    mirror: read('mirror.tsv'),
    mirrorVersions: all('version-'),
    views: all('view-'),
    sightings: all('sightings-'),
  }
}

/** A last line without its end is one that SIGKILL cut short. */
function* entriesOf<Value>(path: string): Generator<Entry<Value>> {
  const file = openSync(path, 'r')
  const chunk = Buffer.alloc(1 << 16)
  let rest = ''
  for (let length = readSync(file, chunk); length > 0; length = readSync(file, chunk)) {
    const lines = (rest + chunk.toString('latin1', 0, length)).split('\n')
    rest = lines.pop() ?? ''
    for (const line of lines) {
      const [partition, key, value] = line.split('\t')
      yield { partition: Number(partition), key, value: JSON.parse(value) }
    }
  }
  closeSync(file)
}
