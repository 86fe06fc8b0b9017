import { delay, type Fetched, type Log, type Reader } from '#core'

/** About as long as a fetch waits on an idle partition. */
const IDLE_MS = 1000

/** The log as if nothing had been written at or after these offsets, one for each partition, for those who read it. */
export function endingAt(log: Log, ends: readonly number[]): Log {
  const reader: Log['reader'] = (options) => endingReader(log.reader(options), ends)
  return new Proxy(log, {
    get: (target, name: keyof Log) => (name === 'reader' ? reader : target[name]?.bind(target)),
  })
}

function endingReader(reader: Reader, ends: readonly number[]): Reader {
  return {
    close: () => reader.close(),
    async fetch(request, signal): Promise<Fetched> {
      const { partition, offset } = request
      const end = Math.max(ends[partition] ?? 0, offset)
      const fetched = await reader.fetch(request, signal)
      if (fetched.nextOffset <= end) return fetched
      if (offset === end) await delay(IDLE_MS, signal)
      // A high watermark lies between two batches.
      const batches = offset === end ? [] : fetched.batches.filter(({ baseOffset }) => baseOffset < end)
      return { ...fetched, batches, nextOffset: end }
    },
  }
}
