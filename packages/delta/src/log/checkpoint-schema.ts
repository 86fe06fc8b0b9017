import { declareSchema } from '../schema/declare.ts'

const STRINGS = 'map<string, string>'
const VECTOR =
  'struct<storageType: string, pathOrInlineDv: string, offset: integer, sizeInBytes: integer, cardinality: long>'
const FILE = `path: string, partitionValues: ${STRINGS}, size: long, dataChange: boolean`
const FILE_FEATURES = `deletionVector: ${VECTOR}, baseRowId: long, defaultRowCommitVersion: long`

const V1_COLUMNS = {
  txn: 'struct<appId: string, version: long, lastUpdated: long>',
  add: `struct<${FILE}, modificationTime: long, tags: ${STRINGS}, ${FILE_FEATURES}, clusteringProvider: string, stats: string>`,
  remove: `struct<${FILE}, deletionTimestamp: long, extendedFileMetadata: boolean, ${FILE_FEATURES}>`,
  metaData: `struct<id: string, name: string, description: string, format: struct<provider: string, options: ${STRINGS}>,
    schemaString: string, partitionColumns: array<string>, configuration: ${STRINGS}, createdTime: long>`,
  protocol:
    'struct<minReaderVersion: integer, minWriterVersion: integer, readerFeatures: array<string>, writerFeatures: array<string>>',
  domainMetadata: 'struct<domain: string, configuration: string, removed: boolean>',
}

export const CHECKPOINT_V1 = declareSchema(V1_COLUMNS)

export const CHECKPOINT_V2 = declareSchema({
  ...V1_COLUMNS,
  checkpointMetadata: `struct<version: long, tags: ${STRINGS}>`,
  sidecar: `struct<path: string, sizeInBytes: long, modificationTime: long, tags: ${STRINGS}>`,
})
