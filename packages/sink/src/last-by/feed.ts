import { Destination, type Producer } from '#core'
import type { Snapshot } from '#delta/internal'
import { sinkFailed } from '../errors.ts'
import type { SinkParts } from '../mode.ts'
import type { LastByTableSpec } from '../options/last-by.ts'
import { addsFields } from '../table/properties.ts'
import { type Nominate, nominator, objectionToColumns } from './candidates.ts'
import { FeedMarks } from './marks.ts'
import { topicsOf } from './topics.ts'

/** The way from an append sink to one of its last-by tables. */
export class Feed {
  readonly spec: LastByTableSpec
  readonly marks: FeedMarks
  readonly producer: Producer
  readonly #parts: SinkParts
  readonly #loop: Destination

  constructor(parts: SinkParts, spec: LastByTableSpec, producer: Producer) {
    const { runtime } = parts.host
    const { loop } = topicsOf(spec)
    this.spec = spec
    this.marks = new FeedMarks(parts.spec.name, spec, runtime)
    this.producer = producer
    this.#parts = parts
    this.#loop = new Destination(loop, runtime.topic(loop.name))
  }

  /** Throws if the definition is at fault, which must not pass for one bad record after another. */
  check(snapshot: Snapshot): void {
    const { spec } = this.#parts
    const objection =
      this.marks.objection(snapshot) ??
      objectionToColumns(this.spec, snapshot.schema, addsFields(spec, snapshot.definition))
    if (objection) throw sinkFailed(spec, objection)
  }

  nominatorFor(snapshot: Snapshot): Nominate {
    this.check(snapshot)
    return nominator(this.spec, snapshot.schema, this.#loop)
  }

  /** Whether the appended table has rows that were not sent: it is older than the feed, or was written without it. */
  lags(snapshot: Snapshot, partition: number): boolean {
    const written = this.#parts.target.marks.offset(snapshot, partition)
    return !this.marks.hasBegun(snapshot) || this.marks.offset(snapshot, partition) !== written
  }
}
