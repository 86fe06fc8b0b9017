import { batchOf, join, newTopic, readAll, transactional } from '../../../test/contracts/log-support.ts'

export const ACCOUNTS = 7

/** Step n writes n to both partitions of `entries` and to one key of `latest`, and commits n as the group's offset. */
export async function openLedger(log) {
  const entries = await newTopic(log, { name: 'entries', partitions: 2, settings: { 'segment.bytes': '100000' } })
  const [latest] = await newTopic(log, {
    name: 'latest',
    settings: { 'cleanup.policy': 'compact', 'segment.bytes': '5000' },
  })
  const member = join(log, entries, { group: 'ledger' })
  const lease = await member.lease()
  const producer = await transactional(log)
  const steps = async () => (await log.committedOffsets('ledger', [entries[0]]))[0] ?? 0
  const keysIn = async (place) => (await readAll(log, place)).map(({ key }) => Number(key))
  return {
    steps,
    step: (number, padding) =>
      producer.commit({
        batches: [
          ...entries.map((place) => batchOf(place, [[String(number), 'x'.repeat(padding)]])),
          batchOf(latest, [[String(number % ACCOUNTS), String(number).padEnd(padding)]]),
        ],
        offsets: [{ ...entries[0], offset: number }],
        lease,
      }),
    read: async () => ({
      steps: await steps(),
      entries: [await keysIn(entries[0]), await keysIn(entries[1])],
      latest: Object.fromEntries((await readAll(log, latest)).map(({ key, value }) => [key, Number(value)])),
    }),
  }
}

export function ledgerAfter(steps) {
  const numbers = Array.from({ length: steps }, (_, index) => index + 1)
  const latest = Object.fromEntries(numbers.map((number) => [number % ACCOUNTS, number]))
  return { steps, entries: [numbers, numbers], latest }
}
