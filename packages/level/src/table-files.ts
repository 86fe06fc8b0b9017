import { readdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { crc32c } from '@node-rs/crc32'
import { uncompressSync } from 'snappy'
import { Damage } from './faults.ts'

// LevelDB writes a checksum for each block of a table file, but classic-level cannot ask it to verify them.
const FOOTER_BYTES = 48
const MAGIC = 0xdb4775248b80fb57n
const TRAILER_BYTES = 5
const SNAPPY = 1

/**
 * Verifies every block of every finished table file. Gives the names of the files that have no footer, which is what
 * a kill during a compaction leaves: they are damage only if the database counts them as its own.
 */
export async function verifyTableFiles(folder: string): Promise<string[]> {
  const unfinished: string[] = []
  for (const name of await readdir(folder)) {
    if (!/^\d+\.ldb$/.test(name)) continue
    const file = await readFile(join(folder, name))
    if (!hasFooter(file)) {
      unfinished.push(name)
    } else if (!isSound(file)) {
      throw new Damage(`a block of ${name} does not match its checksum`)
    }
  }
  return unfinished
}

/** False for a file that is gone: only a whole one can have been compacted away. */
export function lacksFooter(folder: string, name: string): Promise<boolean> {
  return readFile(join(folder, name)).then(
    (file) => !hasFooter(file),
    (error) => (error.code === 'ENOENT' ? false : Promise.reject(error)),
  )
}

const hasFooter = (file: Buffer): boolean =>
  file.length >= FOOTER_BYTES && file.readBigUInt64LE(file.length - 8) === MAGIC

function isSound(file: Buffer): boolean {
  const footer = new Varints(file.subarray(-FOOTER_BYTES))
  // The first index lists the Bloom filter, and the second the data blocks.
  return [blockAt(file, footer), blockAt(file, footer)].every((index) => {
    if (index === undefined) return false
    const stored = index.subarray(0, -1)
    const bytes = index.at(-1) === SNAPPY ? (uncompressSync(stored, { asBuffer: true }) as Buffer) : stored
    const end = bytes.length - 4 * (bytes.readUInt32LE(bytes.length - 4) + 1)
    const entries = new Varints(bytes)
    while (entries.at < end) {
      const [, keyBytes] = [entries.next(), entries.next(), entries.next()]
      entries.at += keyBytes
      if (blockAt(file, entries) === undefined) return false
    }
    return true
  })
}

/** Reads a block's position and size, and gives its bytes with their compression type, if the checksum fits. */
function blockAt(file: Buffer, handle: Varints): Buffer | undefined {
  const start = handle.next()
  const end = start + handle.next()
  if (!(end + TRAILER_BYTES <= file.length)) return undefined
  const block = file.subarray(start, end + 1)
  const crc = crc32c(block)
  const masked = (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0
  return masked === file.readUInt32LE(end + 1) ? block : undefined
}

class Varints {
  at = 0
  readonly #bytes: Buffer

  constructor(bytes: Buffer) {
    this.#bytes = bytes
  }

  next(): number {
    let value = 0
    for (let scale = 1; ; scale *= 0x80) {
      const byte = this.#bytes[this.at++]
      if (byte === undefined) return Number.NaN
      value += (byte & 0x7f) * scale
      if (byte < 0x80) return value
    }
  }
}
