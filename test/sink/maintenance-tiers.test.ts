import { describe, expect, it } from 'vitest'
import { isSmall, mergesOf } from '../../packages/sink/src/maintenance/tiers.ts'

const MIB = 1 << 20
const busy = { targetFileBytes: 128 * MIB, minFiles: 10, quietSince: -1 }
const quiet = { ...busy, quietSince: 1 }

/** Adds a file for each commit to one Delta partition, and merges until nothing is due. */
function simulate(commits, rowsOfCommit, bytesOfRows, rules) {
  const fileOf = (rows) => ({ rows, bytes: bytesOfRows(rows), writtenAt: 0 })
  const seen = { written: 0, rewritten: 0, mostSmallFiles: 0, largest: 0 }
  let files = []
  for (let commit = 0; commit < commits; commit++) {
    files.push(fileOf(rowsOfCommit(commit)))
    seen.written += files.at(-1).rows
    for (;;) {
      files = files.filter(({ bytes }) => isSmall(bytes, rules.targetFileBytes))
      const [group] = mergesOf(files, rules)
      if (!group) break
      const merged = fileOf(group.reduce((total, { rows }) => total + rows, 0))
      files = [...files.filter((file) => !group.includes(file)), merged]
      seen.rewritten += merged.rows
      seen.largest = Math.max(seen.largest, merged.bytes)
    }
    seen.mostSmallFiles = Math.max(seen.mostSmallFiles, files.length)
  }
  return { ...seen, rewrites: seen.rewritten / seen.written }
}

describe('size-tiered compaction over 10,000 commits', () => {
  it.each([
    ['one row each', () => 1, (rows) => 800 + 50 * rows, 4],
    ['rows that compress to nothing', () => 1, () => 800, 4],
    ['10,000 rows each', () => 10_000, (rows) => 50 * rows, 3],
    ['sizes that vary widely', (commit) => 3 ** ((commit * 7) % 13), (rows) => 800 + 50 * rows, 3],
  ])('of %s rewrites a row a few times and keeps few small files', (_, rowsOfCommit, bytesOfRows, mostRewrites) => {
    const { rewrites, mostSmallFiles, largest } = simulate(10_000, rowsOfCommit, bytesOfRows, busy)
    expect(rewrites).toBeGreaterThan(0.5)
    expect(rewrites).toBeLessThanOrEqual(mostRewrites)
    expect(mostSmallFiles).toBeLessThanOrEqual(9 * 7)
    expect(largest).toBeLessThan(1.5 * busy.targetFileBytes)
  })

  it('of late rows for a quiet partition does not rewrite it for each', () => {
    const rowsOfCommit = (commit) => (commit === 0 ? 1_000_000 : 1)
    const { rewritten, mostSmallFiles } = simulate(10_000, rowsOfCommit, (rows) => 800 + 50 * rows, quiet)
    expect(rewritten).toBeLessThanOrEqual(10_000 * Math.log2(10_000))
    expect(mostSmallFiles).toBeLessThanOrEqual(1 + Math.log2(10_000))
  })
})
