export interface Entry<Value> {
  partition: number
  key: string
  value: Value
}

/** Keyed by the account that gives it. Ids count from 0 in the order of sending. */
export interface Order {
  id: number
  kind: 'deposit' | 'transfer' | 'close'
  amount?: number
  to?: string
}

/** Keyed by the account that it changed. */
export interface Receipt {
  id: number
  outcome: 'deposited' | 'debited' | 'refused' | 'credited' | 'closed'
  change: number
  balance: number
  steps: number
}

/** Null when there is no such account. */
export type Account = { balance: number; steps: number; last: number } | null

export type Accounts = Iterable<Entry<Account>>

/** What an append sink made of the receipts, in no order. */
export interface Appended {
  rows: Iterable<Entry<Receipt>>
  letters: Iterable<Entry<Receipt>>
}

/** What a run left behind. Topics are in their order within each partition. The receipts are read twice. */
export interface History {
  /** What the emitter was given. */
  sent: Iterable<Entry<Order>>
  orders: Iterable<Entry<Order>>
  receipts: Iterable<Entry<Receipt>>
  changelog: Accounts
  /** Each instance's view after the drain. */
  views: Record<string, Accounts>
  mirrors: Record<string, Accounts>
  /** Each mirror as it was read during the run, oldest first. */
  mirrorVersions: Record<string, Accounts[]>
  appended: Record<string, Appended>
  /** What each process read from its view during the run, in order. */
  sightings: Record<string, Accounts>
}
