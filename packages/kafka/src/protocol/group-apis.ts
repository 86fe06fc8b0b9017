import { api, topicsOf } from './api.ts'
import { array, boolean, bytes, int16, int32, int64, nullableString, string, struct, structs } from './wire.ts'

const needs = { group: 'Read', topic: 'Read' }
const member = { group: string, generation: int32, memberId: string, instanceId: string }

export const offsetsToCommit = topicsOf({ partition: int32, offset: int64, leaderEpoch: int32, metadata: string })
export const partitionErrors = struct({ throttleMs: int32, topics: topicsOf({ partition: int32, errorCode: int16 }) })
export const plainError = struct({ throttleMs: int32, errorCode: int16 })

/** At this version a static leader that restarts is answered as a follower, so it keeps the standing assignment. */
export const JoinGroup = api({
  name: 'JoinGroup',
  key: 11,
  version: 6,
  needs,
  request: struct({
    group: string,
    sessionTimeoutMs: int32,
    rebalanceTimeoutMs: int32,
    memberId: string,
    instanceId: string,
    protocolType: string,
    protocols: structs({ name: string, subscription: bytes }),
  }),
  response: struct({
    throttleMs: int32,
    errorCode: int16,
    generation: int32,
    protocol: string,
    leaderId: string,
    memberId: string,
    members: structs({ memberId: string, instanceId: nullableString, subscription: bytes }),
  }),
})

export const SyncGroup = api({
  name: 'SyncGroup',
  key: 14,
  version: 4,
  needs,
  request: struct({ ...member, assignments: structs({ memberId: string, assignment: bytes }) }),
  response: struct({ throttleMs: int32, errorCode: int16, assignment: bytes }),
})

export const Heartbeat = api({
  name: 'Heartbeat',
  key: 12,
  version: 4,
  needs,
  request: struct(member),
  response: plainError,
})

export const LeaveGroup = api({
  name: 'LeaveGroup',
  key: 13,
  version: 4,
  needs,
  request: struct({ group: string, members: structs({ memberId: string, instanceId: string }) }),
  response: struct({
    throttleMs: int32,
    errorCode: int16,
    members: structs({ memberId: string, instanceId: nullableString, errorCode: int16 }),
  }),
})

export const OffsetCommit = api({
  name: 'OffsetCommit',
  key: 8,
  version: 8,
  needs,
  request: struct({ ...member, topics: offsetsToCommit }),
  response: partitionErrors,
})

export const OffsetFetch = api({
  name: 'OffsetFetch',
  key: 9,
  version: 7,
  needs: { group: 'Describe', topic: 'Describe' },
  request: struct({ group: string, topics: structs({ topic: string, partitions: array(int32) }), stable: boolean }),
  response: struct({
    throttleMs: int32,
    topics: topicsOf({
      partition: int32,
      offset: int64,
      leaderEpoch: int32,
      metadata: nullableString,
      errorCode: int16,
    }),
    errorCode: int16,
  }),
})
