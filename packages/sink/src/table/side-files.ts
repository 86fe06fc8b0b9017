import { MillraceError } from '#core'
import { openStorage, readIfPresent, type Storage } from '#delta/internal'
import type { SinkParts } from '../mode.ts'

const VERSION = 1

/** Small JSON files in the table's folder, for what a `txn` cannot hold. Delta readers and vacuum pass over them. */
export class SideFiles<Content extends object> {
  readonly #parts: SinkParts
  readonly #kind: string
  #storage: Storage | undefined

  constructor(parts: SinkParts, kind: string) {
    this.#parts = parts
    this.#kind = kind
  }

  async read(name: string): Promise<Content | undefined> {
    const storage = await this.#open()
    const bytes = await readIfPresent(storage, this.#path(name))
    if (bytes === undefined) return undefined
    const content: Content & { version: number } = JSON.parse(bytes.toString())
    if (content.version === VERSION) return content
    const message = `${storage.describe(this.#path(name))} has format ${content.version}, and this release reads ${VERSION}. Upgrade this instance.`
    throw new MillraceError('UNSUPPORTED_FORMAT', message, { group: this.#parts.spec.name })
  }

  async write(name: string, content: Content): Promise<void> {
    await (await this.#open()).put(this.#path(name), Buffer.from(JSON.stringify({ version: VERSION, ...content })))
  }

  /** Never rejects: a file that is left over does no harm. */
  async delete(name: string): Promise<void> {
    await this.#open()
      .then((storage) => storage.delete([this.#path(name)]))
      .catch(() => {})
  }

  #path(name: string): string {
    return `_millrace/${this.#kind}/${this.#parts.spec.name}-${name}.json`
  }

  async #open(): Promise<Storage> {
    const { spec, target } = this.#parts
    this.#storage ??= target.log?.storage ?? (await openStorage(spec.location, spec.storage))
    return this.#storage
  }
}
