import { randomUUID } from 'node:crypto'
import { DeltaError } from '../errors.ts'
import { assignMapping, withoutForeignMapping } from '../schema/mapping.ts'
import type { StructType } from '../schema/types.ts'
import { validateSchema } from '../schema/validate.ts'
import { show } from '../values/encode.ts'
import type { Metadata } from './actions.ts'
import { TableDefinition } from './definition.ts'
import { CONSTRAINT_PREFIX, type Configuration, MAX_COLUMN_ID, properties } from './properties.ts'
import { DEFAULT_PROTOCOL, protocolFor, requireDeclared } from './protocol.ts'

export interface DefinitionChange {
  schema?: StructType
  partitionColumns?: readonly string[]
  /** Replaces the whole configuration. */
  configuration?: Configuration
  name?: string
  description?: string
}

const HONOURED = new Map(Object.values(properties).map((read) => [read.key, read]))
/** Properties that promise nothing on our part, or that only other engines act on. */
const PASSED_ON =
  /^delta\.(autoOptimize\.|dataSkippingStatsColumns$|isolationLevel$|setTransactionRetentionDuration$|checkpointRetentionDuration$|tuneFileSizesForRewrites$)/

/** As in Spark, this asks for a feature of the protocol, and is not kept as a property. */
const DOMAIN_METADATA = 'delta.feature.domainMetadata'

/** JSON can spell half of a surrogate pair, but other engines then cannot read the log, nor can a checkpoint hold it. */
function requireUnicode(...texts: (string | undefined)[]): void {
  const broken = texts.find((text) => text?.isWellFormed() === false)
  if (broken !== undefined)
    throw new DeltaError('INVALID_ARGUMENT', `${show(broken)} holds half of a surrogate pair, which UTF-8 cannot.`)
}

function checkProperties(configuration: Configuration, before: Configuration): void {
  for (const [key, value] of Object.entries(configuration)) {
    if (value === before[key]) continue
    if (typeof value !== 'string')
      throw new DeltaError('INVALID_ARGUMENT', `The table property ${key} must be a string.`)
    requireUnicode(key, value)
    const read = HONOURED.get(key)
    if (read) read(configuration)
    else if (/^delta\./i.test(key) && !key.startsWith(CONSTRAINT_PREFIX) && !PASSED_ON.test(key)) {
      throw new DeltaError(
        'UNSUPPORTED',
        `Cannot set the table property ${key}. Those supported are ${[...HONOURED.keys()].join(', ')}.`,
      )
    }
  }
}

/** A checked definition for a new or changed table, with its column mapping and the protocol that it needs. */
export function redefine(
  current: TableDefinition | undefined,
  change: DefinitionChange,
  location: string,
): TableDefinition {
  const configuration = { ...(change.configuration ?? current?.configuration) }
  const asked = configuration[DOMAIN_METADATA] === 'supported' ? ['domainMetadata'] : []
  if (asked.length > 0) delete configuration[DOMAIN_METADATA]
  checkProperties(configuration, current?.configuration ?? {})
  requireUnicode(change.name, change.description)
  const mode = properties.mappingMode(configuration)
  if (current && mode !== current.mappingMode && !(current.mappingMode === 'none' && mode === 'name')) {
    throw new DeltaError(
      'UNSUPPORTED',
      `Column mapping cannot change from ${current.mappingMode} to ${mode}, only from none to name.`,
    )
  }
  let schema = change.schema ?? current?.schema ?? { type: 'struct', fields: [] }
  const partitionColumns = [...(change.partitionColumns ?? current?.metadata.partitionColumns ?? [])]
  validateSchema(schema, partitionColumns, {
    mapped: mode !== 'none',
    changeFeed: properties.changeFeed(configuration),
  })
  schema = withoutForeignMapping(schema, current?.mappingMode === 'none' ? undefined : current?.schema)
  if (mode !== 'none') {
    const mapping = assignMapping(
      schema,
      Number(current?.configuration[MAX_COLUMN_ID] ?? 0),
      current?.mappingMode === 'none',
    )
    schema = mapping.schema
    configuration[MAX_COLUMN_ID] = String(mapping.maxId)
  }
  const metadata: Metadata = {
    ...(current?.metadata ?? {
      id: randomUUID(),
      format: { provider: 'parquet', options: {} },
      createdTime: Date.now(),
    }),
    name: change.name ?? current?.metadata.name,
    description: change.description ?? current?.metadata.description,
    schemaString: schema === current?.schema ? current.metadata.schemaString : JSON.stringify(schema),
    partitionColumns,
    configuration,
  }
  const protocol = protocolFor(schema, configuration, current?.protocol ?? DEFAULT_PROTOCOL, asked)
  if (change.schema) requireDeclared(schema, protocol, current?.schema)
  return new TableDefinition(protocol, metadata, location)
}
