import { randomInt } from 'node:crypto'
import { readdir, rm, stat } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { diskError, type Logger } from '#core'
import type { StoredBatch } from '../batch.ts'
import type { Change } from '../change.ts'
import type { Medium } from '../committer.ts'
import type { Partition } from '../partition.ts'
import { LogState } from '../state.ts'
import { damagedFile, syncFolder } from './files.ts'
import { Journal } from './journal.ts'
import { MANIFEST, type Manifest, manifestOf, readManifest, stateOf, writeManifest } from './manifest.ts'
import { Segment } from './segment.ts'

const PARALLEL_WRITES = 4
const isDataFile = (name: string): boolean => /^\d+\.(segment|journal)$/.test(name)

/**
 * The log's folder. A change is durable once it is in the journal, at the cost of one sync however many partitions it
 * touches. A checkpoint moves the journal's records to their partitions' segments and starts an empty journal.
 */
export class DiskMedium implements Medium {
  readonly state: LogState
  readonly #folder: string
  readonly #journalBytes: number
  #journal: Journal
  #lastFile: number

  private constructor(folder: string, journalBytes: number, state: LogState, journal: Journal) {
    this.state = state
    this.#folder = folder
    this.#journalBytes = journalBytes
    this.#journal = journal
    // A checkpoint numbers its journal after every segment that it lists.
    this.#lastFile = journal.id.file
  }

  static async open(folder: string, journalBytes: number, logger: Logger): Promise<DiskMedium> {
    const manifest = (await readManifest(folder)) ?? (await createLog(folder))
    const state = stateOf(manifest, folder)
    const journal = await Journal.open(folder, manifest.journal, 'existing')
    try {
      for (const change of await journal.recover(logger)) state.apply(change)
      const segments = state.allPartitions().flatMap((partition) => partition.segments)
      await keepOnly(folder, [journal, ...segments])
    } catch (error) {
      await journal.close()
      throw error
    }
    return new DiskMedium(folder, journalBytes, state, journal)
  }

  get hasChanges(): boolean {
    return this.#journal.size > 0
  }

  store(changes: readonly Change[]): Promise<readonly Change[]> {
    return this.#journal.append(changes).catch((error) => Promise.reject(diskError(this.#folder, error)))
  }

  async afterStore(): Promise<void> {
    if (this.#journal.size >= this.#journalBytes) await this.checkpoint()
  }

  newSegment(createdAt: number): Segment {
    return new Segment(this.#folder, { file: ++this.#lastFile, size: 0, nextOffset: 0, createdAt, writtenAt: 0 })
  }

  /** No change may be stored meanwhile. Until the new manifest is in place, the old one and its journal hold. */
  async checkpoint(): Promise<void> {
    try {
      const waiting = this.state.allPartitions().filter(({ tail }) => tail.length > 0)
      while (waiting.length > 0) {
        const moves = waiting.splice(0, PARALLEL_WRITES).map((partition) => this.#moveTail(partition))
        await Promise.allSettled(moves)
        await Promise.all(moves)
      }
      const old = this.#journal
      this.#journal = await Journal.open(this.#folder, { file: ++this.#lastFile, salt: newSalt() }, 'new')
      await old.close()
      await writeManifest(this.#folder, manifestOf(this.state, this.#journal.id))
      await rm(old.path)
    } catch (error) {
      throw diskError(this.#folder, error)
    }
  }

  close(): Promise<void> {
    return this.#journal.close()
  }

  async #moveTail(partition: Partition): Promise<void> {
    const { segmentBytes, segmentMs } = partition.policy
    const now = Date.now()
    while (partition.tail.length > 0) {
      const last = partition.segments.at(-1)
      // A compacted segment takes no more, so that the cleaner can tell clean bytes from dirty ones by the file.
      const isOpen = last && !last.sealed && last.nextOffset > partition.cleanBelow
      const hasRoom = isOpen && last.facts.size < segmentBytes && now - last.facts.createdAt < segmentMs
      const segment = hasRoom ? last : this.newSegment(now)
      const batches = leading(partition.tail, segmentBytes - segment.facts.size)
      await segment.append(batches, now)
      if (!hasRoom) partition.segments = [...partition.segments, segment]
      partition.tail = partition.tail.slice(batches.length)
    }
  }
}

const newSalt = (): number => randomInt(2 ** 32)

/** The batches up to the one that reaches `bytes`. */
function leading(batches: readonly StoredBatch[], bytes: number): readonly StoredBatch[] {
  let total = 0
  const last = batches.findIndex(({ size }) => {
    total += size
    return total >= bytes
  })
  return last < 0 ? batches : batches.slice(0, last + 1)
}

async function createLog(folder: string): Promise<Manifest> {
  for (const name of (await readdir(folder)).filter(isDataFile)) {
    if ((await stat(join(folder, name))).size > 0) throw damagedFile(join(folder, MANIFEST), 'it is missing')
  }
  const journal = await Journal.open(folder, { file: 1, salt: newSalt() }, 'new')
  await journal.close()
  const manifest = manifestOf(new LogState(), journal.id)
  await writeManifest(folder, manifest)
  await syncFolder(dirname(folder))
  return manifest
}

/** Deletes what an interrupted checkpoint or compaction left, once every file that is needed is known to be there. */
async function keepOnly(folder: string, files: readonly { readonly path: string }[]): Promise<void> {
  const extra = new Set((await readdir(folder)).filter(isDataFile))
  for (const { path } of files) if (!extra.delete(basename(path))) throw damagedFile(path, 'it is missing')
  // A killed process may have renamed the manifest without syncing, and the former one needs these files.
  await syncFolder(folder)
  for (const name of extra) await rm(join(folder, name))
}
