import { DeltaError, hasCode, messageOf } from '../errors.ts'
import { schemaFromJson } from '../schema/declare.ts'
import { type MappingMode, physicalSchema } from '../schema/mapping.ts'
import { fieldIndex, type StructType } from '../schema/types.ts'
import type { Metadata, Protocol } from './actions.ts'
import { type Configuration, properties } from './properties.ts'
import { requireReadable, supports } from './protocol.ts'

/** A table's protocol and metadata, parsed. Snapshots share one until either changes, so it can key a cache. */
export class TableDefinition {
  readonly protocol: Protocol
  readonly metadata: Metadata
  readonly configuration: Configuration
  readonly schema: StructType
  readonly mappingMode: MappingMode
  /** The same fields in the same order, named as files name them. */
  readonly physicalSchema: StructType
  /** The position in the schema of each partition column. */
  readonly partitionIndexes: readonly number[]

  constructor(protocol: Protocol, metadata: Metadata, location: string) {
    requireReadable(protocol, location)
    const provider = metadata.format?.provider ?? 'parquet'
    if (provider.toLowerCase() !== 'parquet') {
      throw new DeltaError(
        'UNSUPPORTED',
        `The table at ${location} holds ${provider} files; only Parquet is supported.`,
      )
    }
    this.protocol = protocol
    this.metadata = metadata
    this.configuration = metadata.configuration
    try {
      if (typeof metadata.schemaString !== 'string') throw new Error('the metaData action has no schemaString')
      this.schema = schemaFromJson(JSON.parse(metadata.schemaString))
      this.partitionIndexes = metadata.partitionColumns.map((name) => fieldIndex(this.schema, name))
      if (this.partitionIndexes.includes(-1)) throw new Error('it lacks a partition column')
    } catch (cause) {
      const code = hasCode(cause, 'UNSUPPORTED') ? 'UNSUPPORTED' : 'FILE_DAMAGED'
      throw new DeltaError(code, `Cannot read the schema in the log of ${location}: ${messageOf(cause)}`, { cause })
    }
    this.mappingMode = supports(protocol, 'columnMapping') ? properties.mappingMode(this.configuration) : 'none'
    this.physicalSchema = physicalSchema(this.schema, this.mappingMode)
  }

  get appendOnly(): boolean {
    return supports(this.protocol, 'appendOnly') && properties.appendOnly(this.configuration)
  }

  get changeFeed(): boolean {
    return properties.changeFeed(this.configuration)
  }

  get deletionVectors(): boolean {
    return supports(this.protocol, 'deletionVectors') && properties.deletionVectors(this.configuration)
  }

  get inCommitTimestamps(): boolean {
    return supports(this.protocol, 'inCommitTimestamp') && properties.inCommitTimestamps(this.configuration)
  }
}
