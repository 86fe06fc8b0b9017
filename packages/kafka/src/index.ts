import type { KafkaConfig } from 'kafkajs'
import type { Log, Logger } from '#core'
import { settingsOf } from './config.ts'
import { KafkaLog } from './kafka-log.ts'

export type { KafkaConfig }

/** The Log on Apache Kafka. Nothing is opened before the first call. */
export function kafkaLog(config: KafkaConfig, logger: Logger): Log {
  return new KafkaLog(settingsOf(config), logger)
}
