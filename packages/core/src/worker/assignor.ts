import { at, upTo } from '../util/numbers.ts'

export interface Candidate {
  /** The partitions that it works on now. */
  readonly owned: readonly number[]
  /** Decides between two that claim one partition: the higher is the later. */
  readonly generation: number
  /** For each partition, how many records it would have to restore. Missing means none. */
  readonly lags: readonly number[]
}

export interface Share {
  readonly partitions: number[]
  /** Copies to keep, those of `warming` included. */
  readonly standbys: number[]
  /** Partitions that it will get once its copy has caught up, for which it then asks. */
  readonly warming: number[]
  /** It must give up something that it claimed, and then ask for the rebalance that hands it on. */
  releasing: boolean
}

export const emptyShare = (): Share => ({ partitions: [], standbys: [], warming: [], releasing: false })

export interface AssignOptions {
  readonly partitions: number
  readonly standbys: number
  /** A lag this close to the best counts as having the state. */
  readonly handoverLag: number
}

/** Members and partitions are both indexes. */
interface Field {
  readonly members: readonly number[]
  readonly owners: readonly (number | undefined)[]
  lag(member: number, partition: number): number
  warm(member: number, partition: number): boolean
}

/**
 * Shares partition numbers out evenly, moving as few as it can, and each only to a member that has its state.
 * Cooperative: a partition that a member still claims goes to no other member in the same round.
 */
export function assignPartitions(candidates: readonly Candidate[], options: AssignOptions): Share[] {
  const field = survey(candidates, options)
  const present = placeWhereStateIs(field)
  const goal = balance(field, present)
  const shares = candidates.map(emptyShare)

  const nextOwners = goal.map((target, partition) => {
    const next = field.warm(target, partition) ? target : at(present, partition)
    if (next !== target) {
      at(shares, target).warming.push(partition)
      at(shares, target).standbys.push(partition)
    }
    const contested = candidates.some(({ owned }, member) => member !== next && owned.includes(partition))
    // While the partition is being released, its next owner keeps its copy current.
    const given = !contested || field.owners[partition] === next
    at(shares, next)[given ? 'partitions' : 'standbys'].push(partition)
    return next
  })
  addStandbys(field, nextOwners, shares, options.standbys)
  for (const [member, share] of shares.entries()) {
    share.releasing = at(candidates, member).owned.some((partition) => !share.partitions.includes(partition))
    share.standbys.sort((a, b) => a - b)
  }
  return shares
}

function survey(candidates: readonly Candidate[], { partitions, handoverLag }: AssignOptions): Field {
  const members = upTo(candidates.length)
  const owners: (number | undefined)[] = upTo(partitions).map(() => undefined)
  for (const member of members.toSorted((a, b) => at(candidates, a).generation - at(candidates, b).generation)) {
    for (const partition of at(candidates, member).owned) if (partition < partitions) owners[partition] = member
  }
  const lag = (member: number, partition: number) =>
    owners[partition] === member ? 0 : (at(candidates, member).lags[partition] ?? 0)
  const best = upTo(partitions).map((partition) => Math.min(...members.map((member) => lag(member, partition))))
  return {
    members,
    owners,
    lag,
    warm: (member, partition) => lag(member, partition) <= at(best, partition) + handoverLag,
  }
}

function placeWhereStateIs({ members, owners, lag }: Field): number[] {
  const loads = loadsOf(members, owners)
  return owners.map((owner, partition) => {
    if (owner !== undefined) return owner
    const chosen = cheapest(members, (member) => [lag(member, partition), at(loads, member)])
    loads[chosen] = at(loads, chosen) + 1
    return chosen
  })
}

/** Moves partitions from the busiest members until no two loads differ by more than one. */
function balance({ members, owners, lag, warm }: Field, present: readonly number[]): number[] {
  const goal = [...present]
  const fairShare = Math.floor(goal.length / members.length)
  for (;;) {
    const loads = loadsOf(members, goal)
    const [least, most] = [Math.min(...loads), Math.max(...loads)]
    if (most - least <= 1) return goal
    const takers = members.filter((member) => at(loads, member) < Math.max(fairShare, least + 1))
    const moves = goal.flatMap((from, partition) =>
      loads[from] === most ? takers.map((to) => ({ partition, from, to })) : [],
    )
    const move = cheapest(moves, ({ partition, from, to }) => [
      Number(!warm(to, partition)),
      Number(owners[partition] === from),
      lag(to, partition) - lag(from, partition),
      at(loads, to),
    ])
    goal[move.partition] = move.to
  }
}

function addStandbys({ members, lag }: Field, nextOwners: readonly number[], shares: Share[], count: number): void {
  const wanted = Math.min(count, members.length - 1)
  const fairShare = Math.ceil((nextOwners.length * wanted) / members.length)
  for (const [partition, owner] of nextOwners.entries()) {
    const free = () => members.filter((member) => member !== owner && !at(shares, member).standbys.includes(partition))
    while (members.length - 1 - free().length < wanted) {
      const chosen = cheapest(free(), (member) => {
        const load = at(shares, member).standbys.length
        return [Number(load >= fairShare), lag(member, partition), load]
      })
      at(shares, chosen).standbys.push(partition)
    }
  }
}

function loadsOf(members: readonly number[], places: readonly (number | undefined)[]): number[] {
  const loads = members.map(() => 0)
  for (const member of places) if (member !== undefined) loads[member] = at(loads, member) + 1
  return loads
}

/** The first of the choices with the lowest costs, which are compared from left to right. */
function cheapest<Choice>(choices: readonly Choice[], costsOf: (choice: Choice) => number[]): Choice {
  let best = at(choices, 0)
  let bestCosts = costsOf(best)
  for (const choice of choices) {
    const costs = costsOf(choice)
    const decisive = costs.findIndex((cost, index) => cost !== bestCosts[index])
    if (decisive >= 0 && at(costs, decisive) < at(bestCosts, decisive)) [best, bestCosts] = [choice, costs]
  }
  return best
}
