import { crc32 } from 'node:zlib'
import type { Findings } from './findings.ts'
import type { Appended, Entry, Receipt } from './history.ts'

/** The bank's sinks spoil these receipts, so that they do not fit the table. */
const isSpoilt = ({ id }: Receipt) => id % 97 === 0

/** An order has a receipt of its own and one for its credit. */
const slotOf = ({ id, outcome }: Receipt) => 2 * id + (outcome === 'credited' ? 1 : 0)

/** How often each receipt is there, and a sum of their contents. Millions of them fit in little memory so. */
class Tally {
  readonly counts: Int32Array
  readonly digests: Int32Array

  constructor(orders: number) {
    this.counts = new Int32Array(2 * orders)
    this.digests = new Int32Array(2 * orders)
  }

  /** False for a receipt of no order. */
  add({ key, value }: Entry<Receipt>): boolean {
    const slot = slotOf(value)
    this.counts[slot]++
    this.digests[slot] += crc32(JSON.stringify([key, value.outcome, value.change, value.balance, value.steps]))
    return slot in this.counts
  }
}

/** Each record of the topic must be once in the table or, if it is spoilt, once among the dead letters. */
export function checkAppended(
  orders: number,
  receipts: Iterable<Entry<Receipt>>,
  sinks: Record<string, Appended>,
  findings: Findings,
): void {
  if (Object.keys(sinks).length === 0) findings.violate('append tables: none were read', {})
  const wanted = new Tally(orders)
  for (const entry of receipts) wanted.add(entry)

  for (const [name, { rows, letters }] of Object.entries(sinks)) {
    const found = new Tally(orders)
    const take = (entries: Iterable<Entry<Receipt>>, what: string, areLetters: boolean) => {
      for (const entry of entries) {
        findings.count(`${what} of ${name}`)
        if (!found.add(entry)) findings.violate(`${name}: for no such order`, entry)
        if (isSpoilt(entry.value) !== areLetters) findings.violate(`${name}: wrongly among the ${what}`, entry)
      }
    }
    take(rows, 'rows', false)
    take(letters, 'dead letters', true)
    for (const [slot, count] of wanted.counts.entries()) {
      const example = { order: slot >> 1, isCredit: slot % 2 === 1, found: found.counts[slot], wanted: count }
      if (example.found !== count) findings.violate(`${name}: ${example.found < count ? 'lost' : 'doubled'}`, example)
      else if (found.digests[slot] !== wanted.digests[slot]) findings.violate(`${name}: altered`, example)
    }
  }
}
