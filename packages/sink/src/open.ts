import type { WorkerHost } from '#core'
import { appendMode } from './append.ts'
import { Mirror } from './mirror/mirror.ts'
import type { Mode, SinkParts } from './mode.ts'
import type { SinkSpec } from './options/spec.ts'
import { RecordShaper } from './rows/shaper.ts'
import { Target } from './table/target.ts'
import { SinkWorker } from './worker.ts'

type ModeOf = (parts: SinkParts) => Mode | Promise<Mode>

const plainMode: ModeOf = (parts) => (parts.spec.mode === 'mirror' ? new Mirror(parts) : appendMode(parts.shaper))

/** Puts one sink's parts together on a started app. */
export async function openSink(spec: SinkSpec, host: WorkerHost, modeOf = plainMode): Promise<SinkWorker> {
  const target = await Target.open(spec, host)
  const parts = { spec, host, target, shaper: new RecordShaper(spec, host.runtime.logger) }
  return new SinkWorker(parts, await modeOf(parts))
}
