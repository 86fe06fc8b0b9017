import { MillraceError, type NewTopic, preview, type TopicSettings } from '#core'

const DAY_MS = 86_400_000

/** The settings that the embedded log acts on. The defaults are Kafka's, but for the smaller segments. */
const NUMBERS = {
  'retention.ms': 7 * DAY_MS,
  'retention.bytes': -1,
  'delete.retention.ms': DAY_MS,
  'max.message.bytes': 1_048_588,
  'min.cleanable.dirty.ratio': 0.5,
  'min.compaction.lag.ms': 0,
  'segment.bytes': 32 * 1024 * 1024,
  'segment.ms': 7 * DAY_MS,
}

const DEFAULTS: TopicSettings = {
  'cleanup.policy': 'delete',
  'message.timestamp.type': 'CreateTime',
  ...Object.fromEntries(Object.entries(NUMBERS).map(([name, value]) => [name, String(value)])),
}

export const effectiveSettings = (given: TopicSettings): TopicSettings => ({ ...DEFAULTS, ...given })

export interface Policy {
  readonly compacts: boolean
  /** Infinite where there is no limit, as is `retentionBytes`. */
  readonly retentionMs: number
  readonly retentionBytes: number
  readonly tombstoneMs: number
  readonly maxBatchBytes: number
  readonly dirtyRatio: number
  readonly compactionLagMs: number
  readonly segmentBytes: number
  readonly segmentMs: number
  readonly stampsRecords: boolean
}

const cleanupOf = (settings: TopicSettings): string[] =>
  (settings['cleanup.policy'] ?? 'delete').split(',').map((word) => word.trim())

export function policyOf(settings: TopicSettings): Policy {
  const number = (name: keyof typeof NUMBERS) => Number(settings[name] ?? NUMBERS[name])
  const cleanup = cleanupOf(settings)
  const limit = (value: number) => (cleanup.includes('delete') && value >= 0 ? value : Number.POSITIVE_INFINITY)
  const retentionMs = limit(number('retention.ms'))
  const retentionBytes = limit(number('retention.bytes'))
  return {
    compacts: cleanup.includes('compact'),
    retentionMs,
    retentionBytes,
    tombstoneMs: number('delete.retention.ms'),
    maxBatchBytes: number('max.message.bytes'),
    dirtyRatio: number('min.cleanable.dirty.ratio'),
    compactionLagMs: number('min.compaction.lag.ms'),
    // Only whole segments are deleted, so none may outgrow the retention.
    segmentBytes: Math.min(number('segment.bytes'), retentionBytes),
    segmentMs: Math.min(number('segment.ms'), retentionMs),
    stampsRecords: settings['message.timestamp.type'] === 'LogAppendTime',
  }
}

export function checkNewTopic({ name, partitions, settings }: NewTopic): void {
  const refuse = (reason: string) =>
    new MillraceError('BROKER_REFUSED', `Cannot create topic ${name}: ${reason}.`, { topic: name })
  if (!Number.isInteger(partitions) || partitions < 1) throw refuse('it needs at least one partition')
  if (!cleanupOf(settings).every((word) => word === 'delete' || word === 'compact')) {
    throw refuse(`cleanup.policy must be delete, compact or both, but is ${preview(settings['cleanup.policy'])}`)
  }
  for (const setting of Object.keys(NUMBERS)) {
    const value = settings[setting]
    const pattern = setting.startsWith('retention.') ? /^(-1|\d+)$/ : /^\d+(\.\d+)?$/
    if (value !== undefined && !pattern.test(value)) throw refuse(`${setting} cannot be ${preview(value)}`)
  }
}
