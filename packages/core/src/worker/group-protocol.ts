import { MillraceError } from '../errors.ts'
import type { Assignment, Member } from '../log/membership.ts'
import { at } from '../util/numbers.ts'
import { type AssignOptions, assignPartitions, type Share } from './assignor.ts'

/** Readers ignore fields that they do not know, so the version changes only when a field's meaning does. */
const VERSION = 1

/** What a member tells the leader, beside the partitions that it owns. */
export interface MemberData {
  readonly partitionCount: number
  readonly lags: readonly number[]
  readonly transactionalId: string | undefined
}

/** What the leader tells a member. */
export interface Orders extends Share {
  readonly partitionCount: number
  /** Every member's, so that each knows whom to fence when one of them is gone. */
  readonly transactionalIds: readonly string[]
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
  const sorted = members
    .toSorted((a, b) => ((a.instanceId ?? a.memberId) < (b.instanceId ?? b.memberId) ? -1 : 1))
    .map((member) => ({ ...decodeData<MemberData>(group, member.data), ...member }))
  const partitionCount = Math.max(...sorted.map((member) => member.partitionCount))
  const transactionalIds = sorted.flatMap((member) => member.transactionalId ?? [])
  const shares = assignPartitions(sorted, { ...options, partitions: partitionCount })
  return members.map(({ memberId }) => {
    const { partitions, ...share } = at(
      shares,
      sorted.findIndex((member) => member.memberId === memberId),
    )
    return { partitions, data: encodeData({ ...share, partitionCount, transactionalIds }) }
  })
}
