import type { TopicInfo, TopicSettings } from '../log/log.ts'
import { copartitionSets, isWrite, type TopicNeed } from './needs.ts'

export interface Existing extends TopicInfo {
  readonly settings: TopicSettings
}

export type Inventory = ReadonlyMap<string, Existing>

export const countOf = (need: TopicNeed, inventory: Inventory): number | undefined =>
  inventory.get(need.name)?.partitions ?? need.partitions

/** Everything about the existing topics that would make the app wrong or lose its data. */
export function topicFaults(needs: readonly TopicNeed[], inventory: Inventory): string[] {
  return [
    ...needs.flatMap((need) => {
      const existing = inventory.get(need.name)
      return existing ? shapeFaults(need, existing) : []
    }),
    ...copartitionSets(needs).flatMap((set) => copartitionFaults(set, inventory)),
  ]
}

/** Where a topic lacks a setting that its definition states. Only its creation applies them. */
export function settingDifferences({ name, uses }: TopicNeed, inventory: Inventory): string[] {
  const actual = inventory.get(name)?.settings ?? {}
  const stated: TopicSettings = Object.assign({}, ...uses.map((use) => use.definition.settings))
  return Object.entries(stated)
    .filter(([setting, value]) => setting in actual && !sameSetting(actual[setting], value))
    .map(
      ([setting, value]) =>
        `${name} has ${setting}=${actual[setting]}, but is defined with ${value}. A definition's settings apply only when the topic is created: change the topic itself.`,
    )
}

/** Kafka gives back `0` as `0.0`, and a list in an order of its own. */
function sameSetting(a = '', b = ''): boolean {
  const items = (list: string) =>
    list
      .split(',')
      .map((item) => item.trim())
      .sort()
      .join()
  return Number(a) === Number(b) || items(a) === items(b)
}

function shapeFaults({ name, kind, uses, partitions, settings: wanted }: TopicNeed, existing: Existing): string[] {
  const faults: string[] = []
  const { settings } = existing
  if (partitions !== undefined && partitions !== existing.partitions) {
    faults.push(
      `${name} has ${existing.partitions} partitions, but is defined with ${partitions}. Change the definition.`,
    )
  }
  const policy = settings['cleanup.policy']
  // How long a table's entries last is its writer's decision, which may be to let them expire.
  const mustMatch = kind === 'loop' || (kind === 'table' && uses.some(isWrite))
  if (mustMatch && !sameSetting(policy, wanted['cleanup.policy'])) {
    faults.push(
      `${name} has cleanup.policy=${policy}, which would lose records of a ${kind}. Set it to ${wanted['cleanup.policy']}.`,
    )
  }
  if (kind === 'loop') {
    for (const limit of ['retention.ms', 'retention.bytes']) {
      if (settings[limit] === '-1') continue
      faults.push(`${name} has ${limit}=${settings[limit]}, which could delete unfinished work. Set it to -1.`)
    }
  }
  return faults
}

function copartitionFaults(set: readonly TopicNeed[], inventory: Inventory): string[] {
  const counted = set.filter((need) => countOf(need, inventory) !== undefined)
  if (new Set(counted.map((need) => countOf(need, inventory))).size <= 1) return []
  const users = new Set(set.flatMap((need) => need.uses.flatMap((use) => (use.copartitionSet ? use.user : []))))
  const counts = counted.map((need) => `${need.name} has ${countOf(need, inventory)}`).join(', ')
  return [
    `The topics of ${[...users].join(' and ')} are not co-partitioned: ${counts} partitions. Give them one count, or use a lookup in place of a join.`,
  ]
}
