import { api, topicsOf } from './api.ts'
import {
  array,
  bigint64,
  byteParts,
  bytes,
  int8,
  int16,
  int32,
  int64,
  nullableString,
  string,
  struct,
  structs,
  uuid,
} from './wire.ts'

export const READ_UNCOMMITTED = 0
export const READ_COMMITTED = 1
/** The replica id of a client. */
export const NOT_A_REPLICA = -1

export const Produce = api({
  name: 'Produce',
  key: 0,
  version: 9,
  needs: { topic: 'Write' },
  request: struct({
    transactionalId: nullableString,
    acks: int16,
    timeoutMs: int32,
    topics: topicsOf({ partition: int32, records: byteParts }),
  }),
  response: struct({
    topics: topicsOf({
      partition: int32,
      errorCode: int16,
      baseOffset: int64,
      appendTime: int64,
      startOffset: int64,
      recordErrors: structs({ index: int32, message: nullableString }),
      errorMessage: nullableString,
    }),
    throttleMs: int32,
  }),
})

export const Fetch = api({
  name: 'Fetch',
  key: 1,
  version: 13,
  needs: { topic: 'Read' },
  request: struct({
    replicaId: int32,
    maxWaitMs: int32,
    minBytes: int32,
    maxBytes: int32,
    isolation: int8,
    sessionId: int32,
    sessionEpoch: int32,
    topics: structs({
      topicId: uuid,
      partitions: structs({
        partition: int32,
        leaderEpoch: int32,
        offset: int64,
        lastFetchedEpoch: int32,
        startOffset: int64,
        maxBytes: int32,
      }),
    }),
    forgotten: structs({ topicId: uuid, partitions: array(int32) }),
    rack: string,
  }),
  response: struct({
    throttleMs: int32,
    errorCode: int16,
    sessionId: int32,
    topics: structs({
      topicId: uuid,
      partitions: structs({
        partition: int32,
        errorCode: int16,
        highWatermark: int64,
        lastStableOffset: int64,
        startOffset: int64,
        aborted: structs({ producerId: bigint64, firstOffset: int64 }),
        preferredReplica: int32,
        records: bytes,
      }),
    }),
  }),
})

export const ListOffsets = api({
  name: 'ListOffsets',
  key: 2,
  version: 6,
  needs: { topic: 'Describe' },
  request: struct({
    replicaId: int32,
    isolation: int8,
    topics: topicsOf({ partition: int32, leaderEpoch: int32, timestamp: int64 }),
  }),
  response: struct({
    throttleMs: int32,
    topics: topicsOf({ partition: int32, errorCode: int16, timestamp: int64, offset: int64, leaderEpoch: int32 }),
  }),
})
