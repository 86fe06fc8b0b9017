import { type AnyTopic, type Sink, type WorkerHost, type WorkerPlan, workerPlan } from '#core'
import { appendMode } from './append.ts'
import { asSinkError } from './errors.ts'
import { Mirror } from './mirror/mirror.ts'
import { type DeltaSinkOptions, type SinkSpec, specOf } from './options/spec.ts'
import { RecordShaper } from './rows/shaper.ts'
import { Target } from './table/target.ts'
import { SinkWorker } from './worker.ts'

/** Defines a sink that writes a stream or a table to a Delta table, exactly once. Run it with `app.processor`. */
export function deltaSink(source: AnyTopic, options: DeltaSinkOptions): Sink {
  const spec = specOf(source, options)
  const plan: WorkerPlan = {
    kind: 'sink',
    name: spec.name,
    inputs: [source],
    topics: [{ definition: source, user: `sink ${spec.name}`, role: 'read' }],
    transactional: false,
    offsetReset: 'error',
    open: (host) => open(spec, host).catch((error) => Promise.reject(asSinkError(spec, error))),
  }
  return Object.freeze({ kind: 'sink', name: spec.name, [workerPlan]: plan })
}

async function open(spec: SinkSpec, host: WorkerHost): Promise<SinkWorker> {
  const target = await Target.open(spec, host)
  const shaper = new RecordShaper(spec, host.runtime.logger)
  const parts = { spec, host, target, shaper }
  return new SinkWorker(parts, spec.mode === 'mirror' ? new Mirror(parts) : appendMode(shaper))
}
