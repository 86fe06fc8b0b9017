import { writeSync } from 'node:fs'
import { type FileHandle, open } from 'node:fs/promises'
import { join } from 'node:path'
import { crc32c } from '@node-rs/crc32'
import type { Logger } from '#core'
import type { Append, Change } from '../change.ts'
import { damagedFile, isMissing, numbered, writeFully } from './files.ts'

/** The salt keeps a record's bytes, or a deleted journal's, from passing as a frame. */
export interface JournalId {
  readonly file: number
  readonly salt: number
}

const MAGIC = Buffer.from('MRJF')
const HEADER_BYTES = 16

/** In a frame's JSON, a batch's records are their length. The bytes follow the JSON in the same order. */
type WrittenChange = Omit<Change, 'appends'> & { appends?: (Omit<Append, 'records'> & { records: number })[] }

/** The changes since the last checkpoint. A frame is one group commit, synced before the next one is written. */
export class Journal {
  readonly id: JournalId
  readonly path: string
  size = 0
  readonly #file: FileHandle

  private constructor(id: JournalId, path: string, file: FileHandle) {
    this.id = id
    this.path = path
    this.#file = file
  }

  static async open(folder: string, id: JournalId, mode: 'new' | 'existing'): Promise<Journal> {
    const path = join(folder, numbered(id.file, 'journal'))
    try {
      return new Journal(id, path, await open(path, mode === 'new' ? 'w+' : 'r+'))
    } catch (error) {
      throw mode === 'existing' && isMissing(error) ? damagedFile(path, 'it is missing') : error
    }
  }

  /** Reads every change, and cuts off a last frame that a crash tore. */
  async recover(logger: Logger): Promise<Change[]> {
    const bytes = await this.#file.readFile()
    const frames: Change[][] = []
    for (let payload = this.#payloadAt(bytes, 0); payload?.length; payload = this.#payloadAt(bytes, this.size)) {
      frames.push(decodeChanges(payload))
      this.size += HEADER_BYTES + payload.length
    }
    for (let at = bytes.indexOf(MAGIC, this.size + 1); at >= 0; at = bytes.indexOf(MAGIC, at + 1)) {
      if (this.#isHeader(bytes, at)) throw damagedFile(this.path, `the frame at byte ${this.size} fails its checksum`)
    }
    const torn = bytes.length - this.size
    if (torn > HEADER_BYTES) {
      logger.warn(
        { file: this.path, bytes: torn },
        'Dropped the unfinished write that a crash left in the embedded log.',
      )
      await this.#file.truncate(this.size)
    }
    // A killed process may have written its last frame without syncing it, and readers are about to see it.
    await this.#file.datasync()
    if (this.size > 0) this.#vouch()
    return frames.flat()
  }

  /** Gives the changes back with their records in one buffer, which pins none of the caller's memory. */
  async append(changes: readonly Change[]): Promise<Change[]> {
    const frame = encodeFrame(changes)
    this.#writeHeader(frame)
    try {
      await writeFully(this.#file, frame, this.size)
      await this.#file.datasync()
    } catch (error) {
      await this.#file.truncate(this.size).catch(() => {})
      throw error
    }
    this.size += frame.length
    this.#vouch()
    return decodeChanges(frame.subarray(HEADER_BYTES))
  }

  close(): Promise<void> {
    return this.#file.close()
  }

  /** An empty frame, which the next one overwrites. It shows that a bad frame before it was damaged and not torn. */
  #vouch(): void {
    const frame = Buffer.alloc(HEADER_BYTES)
    this.#writeHeader(frame)
    try {
      writeSync(this.#file.fd, frame, 0, frame.length, this.size)
    } catch {
      // The frames are durable without it, and the next append reports what is wrong with the disk.
    }
  }

  #writeHeader(frame: Buffer): void {
    frame.set(MAGIC)
    frame.writeUInt32LE(frame.length - HEADER_BYTES, 4)
    frame.writeUInt32LE(crc32c(frame.subarray(HEADER_BYTES)), 8)
    frame.writeUInt32LE(this.#headerSum(frame, this.size), 12)
  }

  #headerSum(header: Buffer, position: number): number {
    return crc32c(header.subarray(0, 12), (this.id.salt ^ position) >>> 0)
  }

  #isHeader(bytes: Buffer, at: number): boolean {
    return at + HEADER_BYTES <= bytes.length && bytes.readUInt32LE(at + 12) === this.#headerSum(bytes.subarray(at), at)
  }

  #payloadAt(bytes: Buffer, at: number): Buffer | undefined {
    if (!this.#isHeader(bytes, at)) return undefined
    const length = bytes.readUInt32LE(at + 4)
    const payload = bytes.subarray(at + HEADER_BYTES, at + HEADER_BYTES + length)
    return payload.length === length && crc32c(payload) === bytes.readUInt32LE(at + 8) ? payload : undefined
  }
}

function encodeFrame(changes: readonly Change[]): Buffer {
  const written = changes.map(
    (change): WrittenChange => ({
      ...change,
      appends: change.appends?.map((append) => ({ ...append, records: append.records.length })),
    }),
  )
  const json = Buffer.from(JSON.stringify(written))
  const head = Buffer.alloc(HEADER_BYTES + 4)
  head.writeUInt32LE(json.length, HEADER_BYTES)
  return Buffer.concat([head, json, ...changes.flatMap(({ appends = [] }) => appends.map(({ records }) => records))])
}

function decodeChanges(payload: Buffer): Change[] {
  let at = 4 + payload.readUInt32LE(0)
  const written: WrittenChange[] = JSON.parse(payload.toString('utf8', 4, at))
  return written.map((change) => ({
    ...change,
    appends: change.appends?.map((append) => {
      at += append.records
      return { ...append, records: payload.subarray(at - append.records, at) }
    }),
  }))
}
