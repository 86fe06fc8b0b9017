import { DeltaError } from '../errors.ts'

export type Configuration = Readonly<Record<string, string>>

export const MAPPING_MODE = 'delta.columnMapping.mode'
export const MAX_COLUMN_ID = 'delta.columnMapping.maxColumnId'
export const STATS_COLUMNS = 'delta.dataSkippingStatsColumns'
export const CONSTRAINT_PREFIX = 'delta.constraints.'

const HOUR = 3_600_000
const TIME_UNITS = new Map(
  Object.entries({
    nanosecond: 1e-6,
    microsecond: 1e-3,
    millisecond: 1,
    second: 1000,
    minute: 60_000,
    hour: HOUR,
    day: 24 * HOUR,
    week: 168 * HOUR,
  }),
)

interface Kind<T> {
  expected: string
  parse(text: string): T | undefined
}

const flag: Kind<boolean> = {
  expected: 'true or false',
  parse: (text) => (/^(true|false)$/i.test(text) ? text.length === 4 : undefined),
}

const count = (least: number): Kind<number> => ({
  expected: `a whole number of ${least} or more`,
  parse: (text) => (/^-?\d+$/.test(text) && Number(text) >= least ? Number(text) : undefined),
})

const size: Kind<number> = {
  expected: 'a number of bytes, such as 134217728 or 128mb',
  parse(text) {
    const match = /^([1-9]\d*)\s*([kmg]?)b?$/.exec(text.toLowerCase())
    return match ? Number(match[1]) * 1024 ** ['', 'k', 'm', 'g'].indexOf(match[2] ?? '') : undefined
  },
}

const interval: Kind<number> = {
  expected: 'an interval such as "interval 7 days"',
  parse(text) {
    const words = text
      .toLowerCase()
      .replace(/^interval\s+/, '')
      .split(/\s+/)
    let total = 0
    for (let i = 0; i < words.length; i += 2) {
      const unit = TIME_UNITS.get(words[i + 1]?.replace(/s$/, '') ?? '')
      if (unit === undefined || !/^\d+(\.\d+)?$/.test(words[i] ?? '')) return undefined
      total += Number(words[i]) * unit
    }
    return total
  },
}

const oneOf = <T extends string>(...choices: T[]): Kind<T> => ({
  expected: choices.join(' or '),
  parse: (text) => choices.find((choice) => choice === text.toLowerCase()),
})

function property<T>(key: string, kind: Kind<T>, fallback: T) {
  const read = (configuration: Configuration): T => {
    const text = configuration[key]
    const value = typeof text === 'string' ? kind.parse(text.trim()) : fallback
    if (value !== undefined) return value
    throw new DeltaError('INVALID_ARGUMENT', `The table property ${key} is "${text}", and must be ${kind.expected}.`)
  }
  return Object.assign(read, { key })
}

/** Spark's default is true and ours false, unless the struct is all that a checkpoint would have. */
export function keepsStatsAsStruct(configuration: Configuration): boolean {
  const { statsAsStruct, statsAsJson } = properties
  return statsAsStruct.key in configuration ? statsAsStruct(configuration) : !statsAsJson(configuration)
}

/** The table properties that we honour, each a function of the table's configuration. Times are milliseconds. */
export const properties = {
  appendOnly: property('delta.appendOnly', flag, false),
  changeFeed: property('delta.enableChangeDataFeed', flag, false),
  deletionVectors: property('delta.enableDeletionVectors', flag, false),
  inCommitTimestamps: property('delta.enableInCommitTimestamps', flag, false),
  typeWidening: property('delta.enableTypeWidening', flag, false),
  mappingMode: property(MAPPING_MODE, oneOf('none', 'name', 'id'), 'none'),
  checkpointInterval: property('delta.checkpointInterval', count(1), 10),
  checkpointPolicy: property('delta.checkpointPolicy', oneOf('classic', 'v2'), 'classic'),
  statsAsJson: property('delta.checkpoint.writeStatsAsJson', flag, true),
  statsAsStruct: property('delta.checkpoint.writeStatsAsStruct', flag, false),
  logCleanUp: property('delta.enableExpiredLogCleanup', flag, true),
  logRetention: property('delta.logRetentionDuration', interval, 30 * 24 * HOUR),
  removedFileRetention: property('delta.deletedFileRetentionDuration', interval, 7 * 24 * HOUR),
  txnRetention: property('delta.setTransactionRetentionDuration', interval, Number.POSITIVE_INFINITY),
  indexedColumns: property('delta.dataSkippingNumIndexedCols', count(-1), 32),
  targetFileSize: property('delta.targetFileSize', size, 128 * 2 ** 20),
}
