import type { PartitionWorker, WorkerHost, WorkerPlan } from '#core'
import { asSinkError } from './errors.ts'
import type { SinkSpec } from './options/spec.ts'

/** What an app must know to run one sink. */
export function planSink(spec: SinkSpec, open: (host: WorkerHost) => Promise<PartitionWorker>): WorkerPlan {
  return {
    kind: 'sink',
    name: spec.name,
    inputs: [spec.source],
    topics: [{ definition: spec.source, user: `sink ${spec.name}`, role: 'read' }],
    transactional: false,
    offsetReset: 'error',
    open: (host) => open(host).catch((error) => Promise.reject(asSinkError(spec, error))),
  }
}
