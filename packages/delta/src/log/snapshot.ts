import { DeltaError } from '../errors.ts'
import type { StructType } from '../schema/types.ts'
import type { Storage } from '../storage/storage.ts'
import type { Action, AddFile, DomainMetadata, Metadata, Protocol, RemoveFile, Txn } from './actions.ts'
import { deletionVectorId } from './actions.ts'
import { TableDefinition } from './definition.ts'
import { LayeredMap } from './layered-map.ts'
import { decodePath, LOG, logicalFileId } from './paths.ts'
import { properties } from './properties.ts'

interface State {
  /** By decoded path: a data file is live with at most one deletion vector. */
  files: LayeredMap<AddFile>
  tombstones: LayeredMap<RemoveFile>
  txns: LayeredMap<Txn>
  domains: LayeredMap<DomainMetadata>
}

/** A table at one version. It never changes. */
export class Snapshot {
  readonly storage: Storage
  readonly version: number
  readonly definition: TableDefinition
  /** For `Replay` alone. */
  readonly state: State

  constructor(storage: Storage, version: number, definition: TableDefinition, state: State) {
    this.storage = storage
    this.version = version
    this.definition = definition
    this.state = state
  }

  /** The table's id, which differs once a table is deleted and created again. */
  get id(): string {
    return this.definition.metadata.id
  }

  get schema(): StructType {
    return this.definition.schema
  }

  get partitionColumns(): readonly string[] {
    return this.definition.metadata.partitionColumns
  }

  /** The live files. */
  files(): AddFile[] {
    return [...this.state.files.merged().values()]
  }

  /** The live file with this path, as the log spells it. */
  file(path: string): AddFile | undefined {
    return this.state.files.get(decodePath(path))
  }

  /** Removed files that vacuum must still leave alone. */
  tombstones(): RemoveFile[] {
    return [...this.state.tombstones.merged().values()].filter(unexpired(this.definition))
  }

  txns(): Txn[] {
    return [...this.state.txns.merged().values()]
  }

  txnVersion(appId: string): bigint | undefined {
    return this.state.txns.get(appId)?.version
  }

  domains(): DomainMetadata[] {
    return [...this.state.domains.merged().values()]
  }

  /** The table as it is after one more commit. */
  after(actions: readonly Action[]): Snapshot {
    return new Replay(this.storage, this).apply(actions).finish(this.version + 1)
  }
}

function unexpired(definition: TableDefinition): (file: RemoveFile) => boolean {
  let cutoff: number | undefined
  return (file) => {
    cutoff ??= Date.now() - properties.removedFileRetention(definition.configuration)
    return (file.deletionTimestamp ?? 0) > cutoff
  }
}

/** Reconciles actions, oldest commit first, into a snapshot. */
export class Replay {
  protocol: Protocol | undefined
  metadata: Metadata | undefined
  readonly #storage: Storage
  readonly #base: Snapshot | undefined
  readonly #files = new Map<string, AddFile | undefined>()
  readonly #tombstones = new Map<string, RemoveFile | undefined>()
  readonly #txns = new Map<string, Txn>()
  readonly #domains = new Map<string, DomainMetadata | undefined>()

  constructor(storage: Storage, base?: Snapshot) {
    this.#storage = storage
    this.#base = base
    this.protocol = base?.definition.protocol
    this.metadata = base?.definition.metadata
  }

  apply(actions: readonly Action[]): this {
    for (const { protocol, metaData, txn, domainMetadata, remove } of actions) {
      if (protocol) this.protocol = protocol
      if (metaData) this.metadata = metaData
      if (txn) this.#txns.set(txn.appId, txn)
      if (domainMetadata) this.#domains.set(domainMetadata.domain, domainMetadata.removed ? undefined : domainMetadata)
      if (remove) this.#remove(remove)
    }
    // A commit's actions have no order, and one that removes and adds a file means to keep it.
    for (const { add } of actions) {
      if (!add) continue
      this.#files.set(decodePath(add.path), add)
      if (this.#base || this.#tombstones.size > 0) this.#tombstones.set(logicalFileId(add), undefined)
    }
    return this
  }

  #remove(file: RemoveFile): void {
    const path = decodePath(file.path)
    const live = this.#files.has(path) ? this.#files.get(path) : this.#base?.state.files.get(path)
    if (live && deletionVectorId(live) === deletionVectorId(file)) this.#files.set(path, undefined)
    this.#tombstones.set(logicalFileId(file), { ...file, stats: undefined, tags: undefined })
  }

  finish(version: number): Snapshot {
    const { protocol, metadata } = this
    if (!protocol || !metadata) {
      const missing = protocol ? 'metaData' : 'protocol'
      throw new DeltaError(
        'FILE_DAMAGED',
        `${this.#storage.describe(LOG)} is damaged: up to version ${version} it has no ${missing} action.`,
      )
    }
    const known = this.#base?.definition
    const same = known && known.protocol === protocol && known.metadata === metadata
    const definition = same ? known : new TableDefinition(protocol, metadata, this.#storage.location)
    const state = this.#base?.state
    return new Snapshot(this.#storage, version, definition, {
      files: (state?.files ?? new LayeredMap<AddFile>()).with(this.#files),
      tombstones: (state?.tombstones ?? new LayeredMap<RemoveFile>()).with(this.#tombstones, unexpired(definition)),
      txns: (state?.txns ?? new LayeredMap<Txn>()).with(this.#txns),
      domains: (state?.domains ?? new LayeredMap<DomainMetadata>()).with(this.#domains),
    })
  }
}
