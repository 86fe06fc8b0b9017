import type { Log } from '../log/log.ts'
import { abortable, coalesce } from '../util/async.ts'
import { at } from '../util/numbers.ts'

interface TopicQuestion {
  readonly wanted: Set<number>
  ask(): Promise<Map<number, number>>
}

/** High watermarks that are never older than the call, with one request a topic however many tasks ask. */
export class Watermarks {
  readonly #log: Log
  readonly #topics = new Map<string, TopicQuestion>()

  constructor(log: Log) {
    this.#log = log
  }

  async of(topic: string, partitions: readonly number[], signal: AbortSignal): Promise<number[]> {
    const question = this.#topics.get(topic) ?? this.#add(topic)
    for (const partition of partitions) question.wanted.add(partition)
    const answers = await abortable(question.ask(), signal)
    return partitions.map((partition) => answers.get(partition) as number)
  }

  #add(topic: string): TopicQuestion {
    const wanted = new Set<number>()
    const ask = coalesce(async () => {
      const partitions = [...wanted]
      wanted.clear()
      const offsets = await this.#log.highWatermarks(partitions.map((partition) => ({ topic, partition })))
      return new Map(partitions.map((partition, index) => [partition, at(offsets, index)]))
    })
    this.#topics.set(topic, { wanted, ask })
    return { wanted, ask }
  }
}
