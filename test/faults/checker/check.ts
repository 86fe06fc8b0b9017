// The checker imports nothing from the product, and nothing from the programs that run on it.
import { checkAppended } from './appended.ts'
import { Findings, type Violation } from './findings.ts'
import type { Account, Accounts, Entry, History } from './history.ts'
import { checkInput } from './input.ts'
import { checkNoneLost, type Lives, replay } from './model.ts'

export interface Verdict {
  counts: Record<string, number>
  violations: Violation[]
}

type Table = Map<string, Account>

const same = (a: Account | undefined, b: Account | undefined) =>
  a?.balance === b?.balance && a?.steps === b?.steps && a?.last === b?.last

export function check(history: History, guarantee = 'exactly-once'): Verdict {
  const findings = new Findings()
  const orders = checkInput(history, findings)
  const copies = Object.entries({ ...history.mirrors, ...history.views })
  for (const kind of ['mirrors', 'views'] as const) {
    if (Object.keys(history[kind]).length === 0) findings.violate(`${kind}: none were read`, {})
  }
  checkAppended(orders.length, history.receipts, history.appended, findings)

  if (guarantee === 'at-least-once') {
    checkNoneLost(orders, history.receipts, findings)
    const table: Table = new Map()
    for (const { key, value } of history.changelog) table.set(key, value)
    for (const [name, rows] of copies) compare(name, tableOf(name, rows, findings), table, findings)
    return { counts: findings.counts, violations: findings.violations }
  }

  const { lives, money } = replay(orders, history.receipts, findings)
  const changelog: Table = new Map()
  const followChangelog = follower('changelog', lives, findings, { mayRepeat: false })
  for (const entry of history.changelog) {
    findings.count('changelog records')
    followChangelog(entry)
    changelog.set(entry.key, entry.value)
  }

  const expected: Table = new Map([...lives].map(([key, life]) => [key, life.at(-1) ?? null]))
  const tables = copies.map(([name, rows]): [string, Table] => [name, tableOf(name, rows, findings)])
  for (const [name, table] of [['changelog', changelog] as const, ...tables]) {
    compare(name, table, expected, findings)
    const total = [...table.values()].reduce((sum, account) => sum + (account?.balance ?? 0), 0)
    if (total !== money) findings.violate(`${name}: money is not conserved`, { total, model: money })
  }

  for (const [mirror, versions] of Object.entries(history.mirrorVersions)) {
    const name = `${mirror} versions`
    const follow = follower(name, lives, findings, { mayRepeat: true })
    for (const rows of versions) for (const [key, value] of tableOf(name, rows, findings)) follow({ key, value })
  }
  for (const [source, sightings] of Object.entries(history.sightings)) {
    const follow = follower('sightings', lives, findings, { mayRepeat: true, source })
    for (const entry of sightings) {
      findings.count('reads of views under faults')
      follow(entry)
    }
  }
  return { counts: findings.counts, violations: findings.violations }
}

/** Checks that the states it is given are ones that the model had, and that no account goes back in time. */
function follower(name: string, lives: Lives, findings: Findings, options: { mayRepeat: boolean; source?: string }) {
  const reached = new Map<string, number>()
  return ({ key, value }: Omit<Entry<Account>, 'partition'>) => {
    const life = lives.get(key) ?? [null]
    const from = (reached.get(key) ?? 0) + (options.mayRepeat ? 0 : 1)
    let index = from
    while (index < life.length && !same(life[index], value)) index++
    if (index < life.length) return void reached.set(key, index)
    const problem = life.some((state) => same(state, value)) ? 'doubled or reordered' : 'a state that never was'
    findings.violate(`${name}: ${problem}`, { source: options.source, key, value })
  }
}

function tableOf(name: string, rows: Accounts, findings: Findings): Table {
  const table: Table = new Map()
  for (const { key, value } of rows) {
    findings.count(`rows of ${name}`)
    if (table.has(key)) findings.violate(`${name}: two rows for a key`, { key, value })
    table.set(key, value)
  }
  return table
}

function compare(name: string, table: Table, expected: Table, findings: Findings): void {
  for (const key of new Set([...table.keys(), ...expected.keys()])) {
    const [found, wanted] = [table.get(key) ?? null, expected.get(key) ?? null]
    if (!same(found, wanted)) findings.violate(`${name}: wrong in the end`, { key, found, wanted })
  }
}
