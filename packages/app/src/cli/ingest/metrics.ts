import { type App, type AppEvents, sum } from '#core'
import type { Statsd } from './statsd.ts'
import type { Envelope } from './transforms/transforms.ts'

/** Well under statsd's own 10 seconds, so that none of its periods goes without a value. */
const REPORT_INTERVAL_MS = 1000

const noCounts = () => ({ transformed: 0, deserialization: 0, transform: 0 })

/** Reports under kafka-delta-ingest's names. Messages are counted here and sent as sums, to keep them cheap. */
export class Metrics {
  readonly #statsd: Statsd
  /** For each partition, the last offset counted: the sink may read a message more than once. */
  readonly #counted: number[] = []
  #counts = noCounts()
  #size: number | undefined
  #timer: NodeJS.Timeout | undefined

  constructor(statsd: Statsd) {
    this.#statsd = statsd
  }

  count({ partition, offset }: Envelope, failedAt?: 'deserialization' | 'transform'): void {
    if (offset <= (this.#counted[partition] ?? -1)) return
    this.#counted[partition] = offset
    this.#counts[failedAt ?? 'transformed']++
  }

  noteSize(bytes: number): void {
    this.#size = bytes
  }

  watch(app: App): void {
    if (!this.#statsd.isOn) return
    app.on('sinkCommit', (commit) => {
      this.#addCommit(commit)
      this.#send(app)
    })
    app.on('sinkError', () => {
      for (const name of ['recordbatch.started', 'delta.write.started', 'delta.write.failed']) {
        this.#statsd.add(name, 1, 'c')
      }
      this.#send(app)
    })
    this.#timer = setInterval(() => this.#send(app), REPORT_INTERVAL_MS).unref()
  }

  close(): Promise<void> {
    clearInterval(this.#timer)
    this.#addMessages()
    return this.#statsd.close()
  }

  /** A commit's rows are encoded in one go, which stands for a record batch. */
  #addCommit({ writeMs, durationMs, fileSizes, partitions }: AppEvents['sinkCommit']): void {
    const statsd = this.#statsd
    for (const step of ['recordbatch', 'delta.write']) {
      statsd.add(`${step}.started`, 1, 'c')
      statsd.add(`${step}.completed`, 1, 'c')
    }
    statsd.add('recordbatch.write_duration', writeMs, 'ms')
    statsd.add('delta.write.duration', durationMs, 'ms')
    for (const size of fileSizes) statsd.add('delta.add.size', size, 'g')
    this.#addLags(
      'delta.write.lag',
      partitions.map(({ lag }) => lag),
    )
  }

  #send(app: App): void {
    const sink = app.status().processors[0]?.sink
    if (sink) {
      this.#statsd.add('buffered.record_batches', sink.waitingRecords > 0 ? 1 : 0, 'g')
      this.#addLags(
        'buffer.lag',
        sink.partitions.map(({ end, taken }) => Math.max(0, end - taken)),
      )
    }
    this.#addMessages()
    this.#statsd.flush()
  }

  #addMessages(): void {
    const statsd = this.#statsd
    const { transformed, deserialization, transform } = this.#counts
    statsd.add('messages.deserialization.completed', transformed + transform, 'c')
    statsd.add('messages.deserialization.failed', deserialization, 'c')
    statsd.add('messages.transform.completed', transformed, 'c')
    statsd.add('messages.transform.failed', transform, 'c')
    if (this.#size !== undefined) statsd.add('messages.size', this.#size, 'g')
    this.#counts = noCounts()
    this.#size = undefined
  }

  #addLags(name: string, lags: readonly number[]): void {
    this.#statsd.add(`${name}.num_partitions`, lags.length, 'g')
    this.#statsd.add(`${name}.total`, sum(lags), 'g')
    if (lags.length === 0) return
    this.#statsd.add(`${name}.max`, Math.max(...lags), 'g')
    this.#statsd.add(`${name}.min`, Math.min(...lags), 'g')
  }
}
