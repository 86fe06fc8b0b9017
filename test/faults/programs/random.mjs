import { createHash } from 'node:crypto'

/** A xorshift generator whose sequence is fixed by the labels. */
export function seeded(...labels) {
  let state = createHash('sha256').update(labels.join('/')).digest().readInt32LE(0) || 1
  const next = () => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return (state >>> 0) / 2 ** 32
  }
  const between = (least, most) => least + Math.floor(next() * (most - least + 1))
  return { between, chance: (share) => next() < share, pick: (items) => items[between(0, items.length - 1)] }
}
