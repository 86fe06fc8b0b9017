import fc from 'fast-check'
import { expect, test } from 'vitest'
import { assignPartitions } from '../src/worker/assignor.ts'

const COLD = 1_000_000
const upTo = (count) => Array.from({ length: count }, (_, index) => index)
const member = (owned = [], lags = [], generation = 1) => ({ owned, lags, generation })
const options = (partitions, standbys = 0) => ({ partitions, standbys, handoverLag: 100 })

/** Members with disjoint claims, and stores that are warm, a little behind or absent. */
const groups = fc
  .record({ partitions: fc.integer({ min: 1, max: 24 }), size: fc.integer({ min: 1, max: 7 }), standbys: fc.nat(2) })
  .chain(({ partitions, size, standbys }) => {
    const perPartition = (item) => fc.array(item, { minLength: partitions, maxLength: partitions })
    const lags = fc.array(perPartition(fc.constantFrom(0, 50, COLD, COLD)), { minLength: size, maxLength: size })
    return fc.tuple(perPartition(fc.integer({ min: -2, max: size - 1 })), lags).map(([owners, allLags]) => ({
      options: options(partitions, standbys),
      members: allLags.map((own, index) =>
        member(
          upTo(partitions).filter((p) => owners[p] === index),
          own,
        ),
      ),
    }))
  })

/** Plays rebalances as members would ask for them, each copy catching up in between. */
function playOut(start, given) {
  const rounds = []
  let members = start
  for (;;) {
    const shares = assignPartitions(members, given)
    rounds.push({ members, shares })
    expect(rounds.length).toBeLessThan(8)
    members = shares.map(({ partitions, standbys }, index) => {
      const current = [...partitions, ...standbys, ...members[index].owned]
      return member(
        partitions,
        members[index].lags.map((lag, partition) => (current.includes(partition) ? 0 : lag)),
      )
    })
    if (!shares.some((share) => share.releasing || share.warming.length > 0)) return { rounds, members, shares }
  }
}

const check = (test) => fc.assert(fc.property(groups, test), { seed: 20_260_101, numRuns: 2000 })

test('no partition goes to one member while another claims it, or to one that is colder than it need be', () => {
  check(({ members: start, options: given }) => {
    for (const { members, shares } of playOut(start, given).rounds) {
      for (const [index, { partitions, standbys }] of shares.entries()) {
        const others = members.filter((_, other) => other !== index)
        const faults = partitions.filter((partition) => {
          const coldest = Math.min(...members.map(({ lags }) => lags[partition])) + given.handoverLag
          const cold = !members[index].owned.includes(partition) && members[index].lags[partition] > coldest
          return cold || standbys.includes(partition) || others.some(({ owned }) => owned.includes(partition))
        })
        expect(faults).toEqual([])
      }
    }
  })
})

test('a group settles with every partition owned once, even loads and all its standbys, and then stays so', () => {
  check(({ members: start, options: given }) => {
    const { members, shares } = playOut(start, given)
    expect(shares.flatMap((share) => share.partitions).sort((a, b) => a - b)).toEqual(upTo(given.partitions))
    const loads = shares.map((share) => share.partitions.length)
    expect(Math.max(...loads) - Math.min(...loads)).toBeLessThanOrEqual(1)
    const copies = upTo(given.partitions).map((p) => shares.filter((share) => share.standbys.includes(p)).length)
    expect(copies).toEqual(Array(given.partitions).fill(Math.min(given.standbys, members.length - 1)))
    const again = assignPartitions(members, given)
    expect(again.map((share) => share.partitions)).toEqual(shares.map((share) => share.partitions))
  })
})

test('a new member takes only its share, and nothing moves between the others', () => {
  for (const [partitions, size] of [
    [12, 3],
    [10, 3],
    [7, 5],
    [256, 9],
  ]) {
    const before = playOut(
      upTo(size).map(() => member()),
      options(partitions),
    ).members
    const after = playOut([...before, member([], Array(partitions).fill(COLD))], options(partitions)).members
    expect(after[size].owned).toHaveLength(Math.floor(partitions / (size + 1)))
    for (const index of upTo(size)) expect(before[index].owned).toEqual(expect.arrayContaining(after[index].owned))
  }
})

test('free partitions go to the members that hold their stores', () => {
  const shares = assignPartitions([member([], [9, 0, 9, 0]), member([], [0, 9, 0, 9])], options(4))
  expect(shares.map((share) => share.partitions)).toEqual([
    [1, 3],
    [0, 2],
  ])
})

test('of two claims the later generation wins, and the other must release', () => {
  const shares = assignPartitions([member([0], [], 3), member([0], [], 4)], options(1))
  expect(shares).toMatchObject([
    { partitions: [], releasing: true },
    { partitions: [0], releasing: false },
  ])
})
