import type { Runtime } from '../app/runtime.ts'
import { hasCode, MillraceError } from '../errors.ts'
import { delay } from '../util/async.ts'
import { at } from '../util/numbers.ts'
import { throttledWarning } from '../util/throttled-warning.ts'
import type { TopicNeed } from './needs.ts'

export const TOPIC_POLL_MS = 500

export function partitionsChanged(topic: string, before: number, now: number): MillraceError {
  return new MillraceError(
    'PARTITIONS_CHANGED',
    `${topic} had ${before} partitions and now has ${now}, so keys are no longer where their state is. Keep the count of a keyed topic fixed; to grow, move to new topics and a new group.`,
    { topic },
  )
}

/** Throws if a topic has changed in a way that the running app cannot follow. */
export async function checkTopicsUnchanged(runtime: Runtime, needs: readonly TopicNeed[], signal: AbortSignal) {
  const infos = await runtime.log.describeTopics(
    needs.map((need) => need.name),
    signal,
  )
  for (const [index, { name: topic, kind, uses }] of needs.entries()) {
    const info = infos[index]
    const facts = runtime.topic(topic)
    const onlyWritten = uses.every((use) => use.role === 'write')
    if (info?.id !== facts.id) {
      // Readers fetch by id, and so find out by themselves. Writers name a topic, and go on in a new one.
      if (facts.owned) await confirmSameTopic(runtime, topic, signal)
      else if (info && onlyWritten) Object.assign(facts, info)
      continue
    }
    // Fewer partitions under the same id is only a broker that is behind.
    if (info.partitions <= facts.partitions) continue
    if (kind !== 'stream' || !onlyWritten) throw partitionsChanged(topic, facts.partitions, info.partitions)
    facts.partitions = info.partitions
  }
}

/** One broker's metadata may be behind. A fetch by id asks the leader, and fails with TOPIC_GONE only when that is so. */
async function confirmSameTopic({ log, topic: factsOf }: Runtime, topic: string, signal: AbortSignal): Promise<void> {
  const place = { topic, partition: 0 }
  const offset = at(await log.highWatermarks([place], signal), 0)
  const reader = log.reader({ maxBytes: 1 })
  try {
    await reader.fetch({ ...place, topicId: factsOf(topic).id, offset }, signal)
  } catch (error) {
    if (!hasCode(error, 'OFFSET_OUT_OF_RANGE')) throw error
  } finally {
    await reader.close()
  }
}

/** Waits for a deleted table to exist again, and takes on its new id. */
export async function awaitRecreated(runtime: Runtime, topic: string, signal: AbortSignal): Promise<void> {
  const facts = runtime.topic(topic)
  const warn = throttledWarning(runtime.logger)
  for (;;) {
    await delay(TOPIC_POLL_MS, signal)
    const [info] = await runtime.log.describeTopics([topic], signal)
    if (info === undefined) warn({ topic }, `Table ${topic} was deleted. Waiting for it to be created again`)
    else if (info.partitions !== facts.partitions) throw partitionsChanged(topic, facts.partitions, info.partitions)
    else {
      facts.id = info.id
      return
    }
  }
}
