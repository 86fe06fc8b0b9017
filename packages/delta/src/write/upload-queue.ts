import type { Upload } from '../storage/storage.ts'

const LANES = 8
const BACKED_UP_BYTES = 32 * 2 ** 20

/** Runs uploads in the background, a few at a time. The parts of one file share a lane, which keeps them in order. */
export class UploadQueue {
  readonly #lanes: Promise<void>[] = []
  readonly #laneOf = new WeakMap<Upload, number>()
  #files = 0
  #pendingBytes = 0
  #failure: { error: unknown } | undefined

  /** True also after a failure, so that the writer's caller drains and hears of it. */
  get backedUp(): boolean {
    return this.#pendingBytes >= BACKED_UP_BYTES || this.#failure !== undefined
  }

  push(upload: Upload, bytes: Buffer, last: boolean): void {
    const lane = this.#laneOf.get(upload) ?? this.#files++ % LANES
    this.#laneOf.set(upload, lane)
    this.#pendingBytes += bytes.length
    const previous = this.#lanes[lane]
    const run = async () => {
      await previous
      try {
        if (!this.#failure) await (last ? upload.finish(bytes) : upload.write(bytes))
      } catch (error) {
        this.#failure ??= { error }
      }
      this.#pendingBytes -= bytes.length
    }
    this.#lanes[lane] = run()
  }

  async drain(): Promise<void> {
    await Promise.all(this.#lanes)
    if (this.#failure) throw this.#failure.error
  }

  /** Skips what has not started, and waits for the rest. */
  async cancel(): Promise<void> {
    this.#failure ??= { error: new Error('The upload was cancelled.') }
    await Promise.all(this.#lanes)
  }
}
