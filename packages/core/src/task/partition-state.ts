import type { Runtime } from '../app/runtime.ts'
import type { ChangelogMark } from '../commit/changelog-mark.ts'
import { type GroupGraph, keyFormatName } from '../definitions/group-graph.ts'
import type { AnyTable } from '../definitions/topic.ts'
import { MillraceError } from '../errors.ts'
import type { Store } from '../store/store.ts'
import { type Checkpoint, CheckpointSlot, misfit } from '../tables/checkpoint.ts'
import { TableCopy } from '../tables/table-copy.ts'
import { delay } from '../util/async.ts'
import { at, sum, upTo } from '../util/numbers.ts'

/** A deposed leader's low answers end within seconds. A changelog that stays short has lost records. */
const SHORT_CHANGELOG_CHECKS = 100
const CHECK_AGAIN_MS = 200

export const tableKeyspace = (partition: number): string => `table/${partition}`
const joinKeyspace = (table: AnyTable, partition: number): string => `join/${table.name}/${partition}`

/** The local copies behind one partition number, following their topics: a standby, or a task being restored. */
export class PartitionState {
  readonly joins: readonly TableCopy[]
  readonly #changelog: TableCopy | undefined
  readonly #place: { readonly group: string; readonly partition: number }

  constructor(runtime: Runtime, graph: GroupGraph, store: Store, partition: number) {
    const copy = (definition: AnyTable, keyspace: string, purpose: 'changelog' | 'join') =>
      new TableCopy(runtime, { definition, keyspace, purpose, store, partitions: [partition], group: graph.name })
    this.#place = { group: graph.name, partition }
    this.joins = graph.joins.map((table) => copy(table, joinKeyspace(table, partition), 'join'))
    this.#changelog = graph.table && copy(graph.table, tableKeyspace(partition), 'changelog')
  }

  async catchUp(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#changelog, ...this.joins].map((copy) => copy?.catchUp(signal)))
  }

  /** Restores to the present high watermarks, then stops following the changelog: from here the task writes it. */
  async takeOver(marks: readonly ChangelogMark[], signal: AbortSignal): Promise<Checkpoint | undefined> {
    const changelog = this.#changelog
    for (let checks = 1; ; checks++) {
      await this.catchUp(signal)
      if (changelog === undefined) return undefined
      const { topicId, offset } = at(changelog.checkpoints(), 0)
      const needed = Math.max(0, ...marks.filter((mark) => mark.topicId === topicId).map((mark) => mark.offset))
      if (changelog.ready && offset >= needed) return (await changelog.stop())[0]
      if (checks === SHORT_CHANGELOG_CHECKS) throw this.#stateLost(changelog.definition.name, offset, needed)
      await delay(CHECK_AGAIN_MS, signal)
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#changelog, ...this.joins].map((copy) => copy?.stop()))
  }

  #stateLost(topic: string, end: number, needed: number): MillraceError {
    const { group, partition } = this.#place
    return new MillraceError(
      'STATE_LOST',
      `${topic} partition ${partition} ends at offset ${end}, but group ${group} committed state up to ${needed}: the broker has lost records. Restore them, or reset the group's offsets to go on without them.`,
      { group, topic, partition },
    )
  }
}

/** For each partition, how many offsets of the changelog and the joined tables the store lacks. */
export async function storeLags(
  runtime: Runtime,
  graph: GroupGraph,
  store: Store,
  partitions: number,
  signal: AbortSignal,
): Promise<number[]> {
  const lagsOf = async (table: AnyTable, keyspace: (partition: number) => string): Promise<number[]> => {
    const places = upTo(partitions).map((partition) => ({ topic: table.name, partition }))
    const { log } = runtime
    const [starts, ends] = await Promise.all([log.startOffsets(places, signal), log.highWatermarks(places, signal)])
    const { id: topicId, tombstoneMs } = runtime.topic(table.name)
    return places.map(({ partition }) => {
      const checkpoint = new CheckpointSlot(store, keyspace(partition), partition).read()
      const start = at(starts, partition)
      // A live copy may have passed the end that was just fetched.
      const now = { topicId, tombstoneMs, keyFormat: keyFormatName(table.key), start, end: Number.POSITIVE_INFINITY }
      const position = checkpoint && misfit(checkpoint, now) === undefined ? checkpoint.offset : start
      return Math.max(0, at(ends, partition) - position)
    })
  }
  const byTable = await Promise.all([
    ...(graph.table ? [lagsOf(graph.table, tableKeyspace)] : []),
    ...graph.joins.map((table) => lagsOf(table, (partition) => joinKeyspace(table, partition))),
  ])
  return upTo(partitions).map((partition) => sum(byTable.map((lags) => at(lags, partition))))
}
