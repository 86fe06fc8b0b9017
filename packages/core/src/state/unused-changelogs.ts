import type { Runtime } from '../app/runtime.ts'
import type { ChangelogMark } from '../commit/changelog-mark.ts'
import { hasCode } from '../errors.ts'
import { changelogName, TABLE } from './keyspaces.ts'

/**
 * The marks of state that the group has written and no longer declares, each with a warning. They go on being committed
 * until the topic is deleted, so the warning comes again, and the state is still vouched for if it is declared again.
 */
export async function marksOfUnused(
  { log, logger }: Runtime,
  place: { readonly group: string; readonly partition: number },
  keyspaces: readonly string[],
  marks: readonly ChangelogMark[],
  signal: AbortSignal,
): Promise<ChangelogMark[]> {
  const declared = new Set([TABLE, ...keyspaces])
  const unused = marks.filter((mark) => mark.offset > 0 && !declared.has(mark.keyspace))
  const kept: ChangelogMark[] = []
  for (const mark of new Map(unused.map((mark) => [mark.keyspace, mark])).values()) {
    const topic = changelogName(place.group, mark.keyspace)
    const exists = await log.describeTopics([topic], signal).then(
      ([info]) => info?.id === mark.topicId,
      (error) => hasCode(error, 'NOT_AUTHORIZED') || Promise.reject(error),
    )
    if (!exists) continue
    kept.push(mark)
    logger.warn(
      { ...place, topic },
      `Group ${place.group} has state in ${topic} that it no longer declares, so nothing there is used or falls due. Declare it again, or delete the topic.`,
    )
  }
  return kept
}
