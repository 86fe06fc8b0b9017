import { DeltaError } from '../errors.ts'
import { GENERATION_EXPRESSION } from '../schema/declare.ts'
import { allFields, containsType, type StructType } from '../schema/types.ts'
import type { Protocol } from './actions.ts'
import { CONSTRAINT_PREFIX, type Configuration, properties } from './properties.ts'

/** The features from before they had names, with the writer version that brought each. */
const LEGACY = new Map([
  ['appendOnly', 2],
  ['invariants', 2],
  ['checkConstraints', 3],
  ['changeDataFeed', 4],
  ['generatedColumns', 4],
  ['columnMapping', 5],
  ['identityColumns', 6],
])

const READABLE = new Set([
  'columnMapping',
  'deletionVectors',
  'timestampNtz',
  'typeWidening',
  'typeWidening-preview',
  'v2Checkpoint',
  'vacuumProtocolCheck',
  'variantShredding',
  'variantShredding-preview',
  'variantType',
  'variantType-preview',
])

const WRITABLE = new Set([
  ...LEGACY.keys(),
  ...READABLE,
  'allowColumnDefaults',
  'domainMetadata',
  'inCommitTimestamp',
  'rowTracking',
])

export function writerFeatures(protocol: Protocol): string[] {
  if (protocol.minWriterVersion >= 7) return protocol.writerFeatures ?? []
  return [...LEGACY].filter(([, version]) => version <= protocol.minWriterVersion).map(([name]) => name)
}

export function supports(protocol: Protocol, feature: string): boolean {
  if (feature === 'columnMapping' && protocol.minReaderVersion === 2) return true
  return writerFeatures(protocol).includes(feature) || protocol.readerFeatures?.includes(feature) === true
}

function refuse(verb: string, location: string, needs: string): never {
  throw new DeltaError(
    'UNSUPPORTED',
    `Cannot ${verb} the table at ${location}: it needs ${needs}, which Millrace does not implement.`,
  )
}

function requireKnown(verb: string, location: string, features: string[], known: Set<string>): void {
  const unknown = features.filter((name) => !known.has(name))
  if (unknown.length > 0) refuse(verb, location, `the table feature ${unknown.join(' and ')}`)
}

export function requireReadable(protocol: Protocol, location: string): void {
  if (protocol.minReaderVersion > 3) refuse('read', location, `reader version ${protocol.minReaderVersion}`)
  requireKnown('read', location, protocol.readerFeatures ?? [], READABLE)
}

export function requireWritable(protocol: Protocol, location: string): void {
  if (protocol.minWriterVersion > 7) refuse('write to', location, `writer version ${protocol.minWriterVersion}`)
  requireKnown('write to', location, writerFeatures(protocol), WRITABLE)
}

function featuresUsed(schema: StructType, configuration: Configuration): string[] {
  const annotated = (key: string) => allFields(schema).some((each) => key in each.metadata)
  const used = {
    appendOnly: properties.appendOnly(configuration),
    invariants: annotated('delta.invariants'),
    checkConstraints: Object.keys(configuration).some((key) => key.startsWith(CONSTRAINT_PREFIX)),
    changeDataFeed: properties.changeFeed(configuration),
    generatedColumns: annotated(GENERATION_EXPRESSION),
    allowColumnDefaults: annotated('CURRENT_DEFAULT'),
    columnMapping: properties.mappingMode(configuration) !== 'none',
    deletionVectors: properties.deletionVectors(configuration),
    timestampNtz: containsType(schema, 'timestamp_ntz'),
    typeWidening: properties.typeWidening(configuration),
    v2Checkpoint: properties.checkpointPolicy(configuration) === 'v2',
    inCommitTimestamp: properties.inCommitTimestamps(configuration),
  }
  return Object.entries(used).flatMap(([name, needed]) => (needed ? [name] : []))
}

/** A schema in the log's own form can ask for features that we never turn on. */
export function requireDeclared(schema: StructType, protocol: Protocol, before?: StructType): void {
  const inherited = new Set((before ? allFields(before) : []).map((each) => JSON.stringify(each)))
  for (const { name, type, metadata } of allFields(schema).filter((each) => !inherited.has(JSON.stringify(each)))) {
    const feature = containsType(type, 'variant')
      ? 'variantType'
      : 'delta.identity.start' in metadata && 'identityColumns'
    if (!feature || supports(protocol, feature) || supports(protocol, `${feature}-preview`)) continue
    throw new DeltaError(
      'UNSUPPORTED',
      `Column "${name}" needs the table feature ${feature}, which Millrace cannot turn on.`,
    )
  }
}

export const DEFAULT_PROTOCOL: Protocol = { minReaderVersion: 1, minWriterVersion: 2 }

/** The lowest protocol that has all of `current` and `asked`, and allows this schema and configuration. */
export function protocolFor(
  schema: StructType,
  configuration: Configuration,
  current: Protocol,
  asked: readonly string[],
): Protocol {
  const missing = [...featuresUsed(schema, configuration), ...asked].filter(
    (name) => !supports(current, name) && !supports(current, `${name}-preview`),
  )
  if (missing.length === 0) return current
  if (current.minWriterVersion < 7 && missing.every((name) => LEGACY.has(name))) {
    const minWriterVersion = Math.max(...missing.map((name) => LEGACY.get(name) ?? 0))
    return { minReaderVersion: minWriterVersion >= 5 ? 2 : current.minReaderVersion, minWriterVersion }
  }
  const features = [...writerFeatures(current), ...missing]
  const readerFeatures = features.filter((name) => READABLE.has(name))
  if (readerFeatures.length === 0)
    return { minReaderVersion: current.minReaderVersion, minWriterVersion: 7, writerFeatures: features }
  return { minReaderVersion: 3, minWriterVersion: 7, readerFeatures, writerFeatures: features }
}
