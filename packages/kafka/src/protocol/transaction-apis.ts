import { api } from './api.ts'
import { offsetsToCommit, partitionErrors, plainError } from './group-apis.ts'
import { Produce } from './record-apis.ts'
import { array, bigint64, boolean, int16, int32, nullableString, string, struct, structs } from './wire.ts'

const identity = { producerId: bigint64, epoch: int16 }
const identityResponse = struct({ throttleMs: int32, errorCode: int16, ...identity })

export const InitProducerId = api({
  name: 'InitProducerId',
  key: 22,
  version: 4,
  request: struct({ transactionalId: nullableString, timeoutMs: int32, ...identity }),
  response: identityResponse,
})

export const AddPartitionsToTxn = api({
  name: 'AddPartitionsToTxn',
  key: 24,
  version: 3,
  needs: { topic: 'Write' },
  request: struct({
    transactionalId: string,
    ...identity,
    topics: structs({ topic: string, partitions: array(int32) }),
  }),
  response: partitionErrors,
})

export const AddOffsetsToTxn = api({
  name: 'AddOffsetsToTxn',
  key: 25,
  version: 3,
  needs: { group: 'Read' },
  request: struct({ transactionalId: string, ...identity, group: string }),
  response: plainError,
})

export const TxnOffsetCommit = api({
  name: 'TxnOffsetCommit',
  key: 28,
  version: 3,
  needs: { group: 'Read', topic: 'Read' },
  request: struct({
    transactionalId: string,
    group: string,
    ...identity,
    generation: int32,
    memberId: string,
    instanceId: string,
    topics: offsetsToCommit,
  }),
  response: partitionErrors,
})

export const EndTxn = api({
  name: 'EndTxn',
  key: 26,
  version: 3,
  request: struct({ transactionalId: string, ...identity, commit: boolean }),
  response: plainError,
})

// Transaction version 2 (KIP-890). The version of a request is what tells the broker to use it: these two add their
// partitions to the transaction by themselves, and this EndTxn gives the next transaction a new epoch.
export const ProduceAndAdd = api({ ...Produce, version: 12 })
export const TxnOffsetCommitAndAdd = api({ ...TxnOffsetCommit, version: 5 })
export const EndTxnAndBump = api({ ...EndTxn, version: 5, response: identityResponse })
