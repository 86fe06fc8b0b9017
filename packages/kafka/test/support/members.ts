import { unique } from '../../../../test/contracts/log-support.ts'
import { until } from '../../../../test/support/until.ts'

/** Joins a group whose leader deals the partitions out by instance id, and records what the member is told. */
export function member(log, places, { group = unique('group'), instanceId = unique('i'), ...overrides } = {}) {
  const seen = { events: [], led: [], assignments: [], leases: [], errors: [] }
  let owned = []
  const membership = log.joinGroup({
    group,
    instanceId,
    topics: [...new Set(places.map(({ topic }) => topic))],
    sessionTimeoutMs: 20_000,
    async subscription() {
      seen.events.push('subscription')
      return { owned, data: 'always the same' }
    },
    assign(members) {
      seen.led.push(members)
      const ids = members.map(({ instanceId }) => instanceId).sort()
      const numbers = [...new Set(places.map(({ partition }) => partition))]
      return members.map(({ instanceId }) => ({
        partitions: numbers.filter((partition) => ids[partition % ids.length] === instanceId),
        data: `${ids.length} members`,
      }))
    },
    onAssignment(assignment, lease) {
      owned = assignment.partitions
      seen.events.push('assignment')
      seen.assignments.push(assignment)
      seen.leases.push(lease)
    },
    onLost() {
      owned = []
      seen.events.push('lost')
    },
    onError: (error) => seen.errors.push(error),
    ...overrides,
  })
  return {
    ...seen,
    group,
    instanceId,
    membership,
    /** The live lease, once the group has this many members. */
    lease: (members = 1) =>
      until(`a group of ${members}`, () => {
        const lease = seen.leases.at(-1)
        return seen.assignments.at(-1)?.data === `${members} members` && !lease.lost && lease
      }),
  }
}
