import { join } from 'node:path'
import { type S3Server, startS3 } from '../support/s3.ts'
import { copyMirrors, copyTables, type Places } from './checker/evidence.ts'

/** Where a run's Delta tables are: a folder, and a bucket of a MinIO that the run starts. */
export class Lake {
  readonly s3: S3Server
  readonly places: Places
  readonly #evidence: string
  #readings = 0

  private constructor(folder: string, s3: S3Server) {
    this.s3 = s3
    this.places = { roots: { disk: join(folder, 'lake'), s3: s3.newLocation() }, storage: s3.deltaRs }
    this.#evidence = join(folder, 'evidence')
  }

  static async open(folder: string): Promise<Lake> {
    return new Lake(folder, await startS3())
  }

  /** Reads the mirrors now and then, as vacuum leaves few old versions to read at the end. Gives a function to stop. */
  watch(everyMs: number, onFailure: (problem: string) => void): () => Promise<void> {
    let reading: Promise<void> | undefined
    const timer = setInterval(() => {
      reading ??= copyMirrors(this.places, this.#evidence, ++this.#readings)
        .catch((error) => onFailure(`delta-rs could not read a mirror: ${error.message}`))
        .finally(() => {
          reading = undefined
        })
    }, everyMs)
    return async () => {
      clearInterval(timer)
      await reading
    }
  }

  copy(): Promise<void> {
    return copyTables(this.places, this.#evidence)
  }
}
