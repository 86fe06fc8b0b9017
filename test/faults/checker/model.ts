import type { Findings } from './findings.ts'
import type { Account, Entry, Receipt } from './history.ts'
import type { PlacedOrder } from './input.ts'

/** Every state that each account has had, from the null before its first. */
export type Lives = Map<string, Account[]>

export interface Model {
  lives: Lives
  /** Deposits, less what closed accounts paid out. */
  money: number
}

/** What the bank must answer. Written apart from the handlers, so that it judges them too. */
function decide(order: PlacedOrder, isCredit: boolean, balance: number): [Receipt['outcome'], number] {
  const amount = order.amount ?? 0
  if (isCredit) return ['credited', amount]
  if (order.kind === 'deposit') return ['deposited', amount]
  if (order.kind === 'close') return ['closed', 0 - balance]
  return balance >= amount ? ['debited', -amount] : ['refused', 0]
}

/**
 * Replays the orders in memory. The receipts decide only what Kafka leaves open: how an account's own orders and the
 * credits from each partition interleave. Every outcome and amount is the model's.
 */
export function replay(orders: PlacedOrder[], receipts: Iterable<Entry<Receipt>>, findings: Findings): Model {
  const model: Model = { lives: new Map(), money: 0 }
  const handled = new Uint8Array(orders.length)
  const credited = new Uint8Array(orders.length)
  const debited = new Uint8Array(orders.length)
  const lastPositions = new Map<string, number>()

  for (const entry of receipts) {
    const { key, value: receipt } = entry
    const { id } = receipt
    const order = orders[id]
    const isCredit = receipt.outcome === 'credited'
    findings.count('receipts')
    findings.count(`receipts ${receipt.outcome}`)
    if (order === undefined || key !== (isCredit ? order.to : order.account)) {
      findings.violate('receipts: for no such order', entry)
      continue
    }
    const seen = isCredit ? credited : handled
    if (seen[id]) {
      findings.violate('receipts: doubled', entry)
      continue
    }
    seen[id] = 1

    const queue = isCredit ? `${key} from ${order.partition}` : key
    if (order.position < (lastPositions.get(queue) ?? -1)) findings.violate('receipts: reordered', entry)
    lastPositions.set(queue, order.position)

    const life = model.lives.get(key) ?? [null]
    model.lives.set(key, life)
    const before = life.at(-1) ?? { balance: 0, steps: 0 }
    const [outcome, change] = decide(order, isCredit, before.balance)
    const [balance, steps] = [before.balance + change, before.steps + 1]
    life.push(outcome === 'closed' ? null : { balance, steps, last: id })
    if (outcome === 'debited') debited[id] = 1
    if (outcome === 'deposited' || outcome === 'closed') model.money += change
    if (
      receipt.outcome !== outcome ||
      receipt.change !== change ||
      receipt.balance !== balance ||
      receipt.steps !== steps
    ) {
      findings.violate('receipts: differ from the model', { ...entry, model: { outcome, change, balance, steps } })
    }
  }

  for (const order of orders) {
    if (!handled[order.id]) findings.violate('receipts: lost', order)
    if (debited[order.id] > credited[order.id]) findings.violate('receipts: debit without credit', order)
    if (debited[order.id] < credited[order.id]) findings.violate('receipts: credit without debit', order)
  }
  return model
}

/** At least once, a replay may be decided otherwise, so all that holds is that no order and no credit is missing. */
export function checkNoneLost(orders: PlacedOrder[], receipts: Iterable<Entry<Receipt>>, findings: Findings): void {
  const handled = new Uint8Array(orders.length)
  const credited = new Uint8Array(orders.length)
  const alwaysDebited = new Uint8Array(orders.length).fill(1)
  for (const entry of receipts) {
    const { id, outcome } = entry.value
    const seen = outcome === 'credited' ? credited : handled
    findings.count('receipts')
    if (entry.key !== (outcome === 'credited' ? orders[id]?.to : orders[id]?.account)) {
      findings.violate('receipts: for no such order', entry)
    }
    if (seen[id]) findings.count('receipts repeated')
    seen[id] = 1
    if (seen === handled && outcome !== 'debited') alwaysDebited[id] = 0
  }
  for (const order of orders) {
    if (!handled[order.id]) findings.violate('receipts: lost', order)
    else if (alwaysDebited[order.id] > credited[order.id]) findings.violate('receipts: debit without credit', order)
  }
}
