import { MillraceError } from '../errors.ts'
import type { Assignment, Member } from '../log/membership.ts'
import { type AssignOptions, assignPartitions, emptyShare, type Share } from './assignor.ts'

/** Readers ignore fields that they do not know, so the version changes only when a field's meaning does. */
const VERSION = 1

/** What a member tells the leader, beside the partitions that it owns. */
export interface MemberData {
  readonly partitionCount: number
  readonly lags: readonly number[]
  readonly transactionalId: string | undefined
  readonly destination: string | undefined
}

/** What the leader tells a member. */
export interface Orders extends Share {
  readonly partitionCount: number
  /** Every member's, so that each knows whom to fence when one of them is gone. */
  readonly transactionalIds: readonly string[]
  /** That of the members who were there first. One with another is `refused`. */
  readonly destination: string | undefined
  readonly refused: boolean
}

export const encodeData = (data: MemberData | Omit<Orders, 'partitions'>): string =>
  JSON.stringify({ version: VERSION, ...data })

function decodeData<Data>(group: string, text: string): Data {
  const data: Data & { version: number } = JSON.parse(text)
  if (data.version === VERSION) return data
  throw new MillraceError(
    'UNSUPPORTED_FORMAT',
    `A member of group ${group} speaks protocol ${data.version}, and this release speaks ${VERSION}. Upgrade this instance.`,
    { group },
  )
}

/** Undefined for an empty assignment, which a member gets when the leader did not know of it. */
export function decodeOrders(group: string, { partitions, data }: Assignment): Orders | undefined {
  return data === '' ? undefined : { ...decodeData<Orders>(group, data), partitions: [...partitions] }
}

export function leadRebalance(
  group: string,
  members: readonly Member[],
  options: Omit<AssignOptions, 'partitions'>,
): Assignment[] {
  // Ties go by instance id, so that the order in which members joined does not move partitions.
  const all = members
    .toSorted((a, b) => ((a.instanceId ?? a.memberId) < (b.instanceId ?? b.memberId) ? -1 : 1))
    .map((member) => ({ ...decodeData<MemberData>(group, member.data), ...member }))
  const destination = all
    .toSorted((a, b) => b.generation - a.generation)
    .find((member) => member.destination)?.destination
  const admitted = all.filter((member) => member.destination === undefined || member.destination === destination)
  const partitionCount = Math.max(...admitted.map((member) => member.partitionCount))
  const transactionalIds = admitted.flatMap((member) => member.transactionalId ?? [])
  const shares = assignPartitions(admitted, { ...options, partitions: partitionCount })
  return members.map(({ memberId }) => {
    const given = shares[admitted.findIndex((member) => member.memberId === memberId)]
    const { partitions, ...share } = given ?? emptyShare()
    return {
      partitions,
      data: encodeData({ ...share, partitionCount, transactionalIds, destination, refused: !given }),
    }
  })
}
