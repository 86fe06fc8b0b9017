import { MillraceError, type TopicPartition } from '#core'
import type { SinkParts } from '../mode.ts'
import type { Start } from './pins.ts'

const REBUILD = "Delete the Delta table to rebuild it from the topic's first record"
const START_OVER =
  "Or give the sink another name and resumeFrom: ['table'], so that every partition begins again where startAt says"

export function outOfRange({ spec }: SinkParts, { topic, partition }: TopicPartition, next: number, problem: string) {
  const remedy =
    spec.mode === 'mirror'
      ? REBUILD
      : `To accept that, reset this partition's offset in consumer group ${spec.consumerGroup}, and start once with resumeFrom: ['group']. ${START_OVER}`
  const message = `Sink ${spec.name} is to go on with ${topic} partition ${partition} at offset ${next}, but ${problem}. ${remedy}.`
  return new MillraceError('OFFSET_OUT_OF_RANGE', message, { group: spec.name, topic, partition, offset: next })
}

export function expired({ spec }: SinkParts, { topic, partition }: TopicPartition): MillraceError {
  const remedy =
    spec.mode === 'mirror'
      ? REBUILD
      : `Set this partition's offset in consumer group ${spec.consumerGroup} to the first that the table lacks, and start with resumeFrom: ['table', 'group']. ${START_OVER}`
  const message = `Sink ${spec.name} cannot tell where it stands in ${topic} partition ${partition}: its txn action in ${spec.location} has expired under delta.setTransactionRetentionDuration. ${remedy}.`
  return new MillraceError('OFFSETS_MISSING', message, { group: spec.name, topic, partition })
}

export function lostByGroup({ spec }: SinkParts, { topic, partition }: TopicPartition, { offset }: Start) {
  const message = `Sink ${spec.name} is to resume from consumer group ${spec.consumerGroup}, which has no offset for ${topic} partition ${partition}: it may have expired. Set resumeFrom: ['table', 'group'] to go on at the table's offset, ${offset}, or resumeFrom: [] to seek to startAt.`
  return new MillraceError('OFFSETS_MISSING', message, { group: spec.name, topic, partition })
}
