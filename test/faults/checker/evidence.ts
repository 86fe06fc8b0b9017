// Evidence is kept as files of lines: partition, key and JSON value, with tabs between.
import { execFile } from 'node:child_process'
import { closeSync, openSync, readdirSync, readSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { deltaRsPython } from '../../support/delta-rs.ts'
import { pythonWith } from '../../support/python.ts'
import type { Entry, History } from './history.ts'

export interface Places {
  roots: { disk: string; s3: string }
  /** delta-rs's `storage_options`. */
  storage: Record<string, string>
}

const MIRRORS = ['mirror-disk', 'mirror-s3', 'mirror-vectors-disk', 'mirror-vectors-s3']
const LETTER_TOPIC = 'letters'
/** Each append table, and where its dead letters go. */
const LETTERS_OF = {
  'append-disk': 'letters-append-disk',
  'append-s3': 'letters-append-s3',
  'append-parted-disk': LETTER_TOPIC,
}
const LETTER_TABLES = Object.values(LETTERS_OF).filter((name) => name !== LETTER_TOPIC)

export const librdkafkaPython = () => pythonWith(['confluent-kafka==2.16.2'])

export async function copyTopics(brokers: string[], folder: string): Promise<void> {
  const script = fileURLToPath(new URL('read-topics.py', import.meta.url))
  const topics = ['orders', 'receipts', 'accounts', LETTER_TOPIC]
  await promisify(execFile)(librdkafkaPython(), [script, brokers.join(), folder, ...topics])
}

async function copyWithDeltaRs({ roots, storage }: Places, folder: string, tables: string[], suffix = '') {
  const copies = tables.map((table) => ({
    location: `${table.endsWith('-s3') ? roots.s3 : roots.disk}/${table}`,
    file: join(folder, `${table}${suffix}.tsv`),
    areLetters: table.startsWith('letters-'),
  }))
  const script = fileURLToPath(new URL('read-tables.py', import.meta.url))
  const env = { ...process.env, AWS_EC2_METADATA_DISABLED: 'true' }
  await promisify(execFile)(deltaRsPython(), [script, JSON.stringify({ storage, copies })], { env })
}

export const copyTables = (places: Places, folder: string) =>
  copyWithDeltaRs(places, folder, [...MIRRORS, ...Object.keys(LETTERS_OF), ...LETTER_TABLES])

export const copyMirrors = (places: Places, folder: string, reading: number) =>
  copyWithDeltaRs(places, folder, MIRRORS, `@${String(reading).padStart(6, '0')}`)

export function readHistory(folder: string): History {
  const read = <Value>(name: string) => ({ [Symbol.iterator]: () => entriesOf<Value>(join(folder, name)) })
  const all = <Value>(prefix: string) => {
    const names = readdirSync(folder).filter((name) => name.startsWith(prefix))
    return Object.fromEntries(names.sort().map((name) => [name.replace('.tsv', ''), read<Value>(name)]))
  }
  return {
    sent: read('sent.tsv'),
    orders: read('orders.tsv'),
    receipts: read('receipts.tsv'),
    changelog: read('accounts.tsv'),
    mirrors: Object.fromEntries(MIRRORS.map((name) => [name, read(`${name}.tsv`)])),
    mirrorVersions: Object.fromEntries(MIRRORS.map((name) => [name, Object.values(all(`${name}@`))])),
    appended: Object.fromEntries(
      Object.entries(LETTERS_OF).map(([name, letters]) => [
        name,
        { rows: read(`${name}.tsv`), letters: read(`${letters}.tsv`) },
      ]),
    ),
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
