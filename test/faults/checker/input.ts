import type { Findings } from './findings.ts'
import type { History, Order } from './history.ts'

export interface PlacedOrder extends Order {
  account: string
  /** -1 if the topic lacks it. */
  partition: number
  /** Rises with the offset. */
  position: number
}

/** Holds the input topic to what the emitter was given, and gives the orders by id. */
export function checkInput(history: History, findings: Findings): PlacedOrder[] {
  const orders: PlacedOrder[] = []
  for (const { key, value } of history.sent) {
    const { id, kind, amount, to } = value
    orders[id] = { id, kind, amount, to, account: key, partition: -1, position: -1 }
  }
  if (orders.length === 0) findings.violate('orders: none were sent', {})

  const latest = new Map<string, PlacedOrder>()
  let position = 0
  for (const entry of history.orders) {
    findings.count('orders')
    const { id, kind, amount, to } = entry.value
    const order = orders[id]
    const before = latest.get(entry.key)
    if (order?.account !== entry.key || order.kind !== kind || order.amount !== amount || order.to !== to) {
      findings.violate('orders: never sent', entry)
    } else if (order.partition >= 0) findings.violate('orders: doubled', entry)
    else {
      if (before && (before.id > id || before.partition !== entry.partition))
        findings.violate('orders: reordered', entry)
      order.partition = entry.partition
      order.position = position++
      latest.set(entry.key, order)
    }
  }
  for (const order of orders) if (order.partition < 0) findings.violate('orders: lost', order)
  return orders
}
