import { at, type Fetched, needsOfFetched } from '#core'
import type { SinkParts } from '../mode.ts'

const FETCH_BYTES = 1024 * 1024

/** What the source still has of a partition, until `end` is reached or passed, with its codecs prepared. */
export async function* walkTopic(
  { spec: { source }, host: { runtime } }: SinkParts,
  partition: number,
  signal: AbortSignal,
  end?: number,
): AsyncGenerator<Fetched> {
  const { log, preparer } = runtime
  const place = { topic: source.name, partition, topicId: runtime.topic(source.name).id }
  const until = end ?? at(await log.highWatermarks([place], signal), 0)
  const reader = log.reader({ maxBytes: FETCH_BYTES })
  try {
    for (let offset = at(await log.startOffsets([place], signal), 0); offset < until; ) {
      const fetched = await reader.fetch({ ...place, offset }, signal)
      await preparer.meet(source, needsOfFetched(source, fetched), signal)
      yield fetched
      offset = fetched.nextOffset
    }
  } finally {
    await reader.close()
  }
}
